"""Which record of a dump holds which tensor of the model."""
