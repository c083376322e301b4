"""The codec: a record as Arm NN's line of text, and back."""
