"""Align, measure, replay and explain. All of it returns a `Report` and prints nothing."""
