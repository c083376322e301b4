"""Arm NN, through its parsers and its delegates."""
