"""Align, replay, judge and explain. All of it gives a `Comparison`, and makes no sentence."""
