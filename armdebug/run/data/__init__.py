"""Data as people have it: folders, globs, arrays of samples, raw bytes, text and pictures."""
