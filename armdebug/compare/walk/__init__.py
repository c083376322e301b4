"""Going through a dump in the model's order, with only the live tensors in memory."""
