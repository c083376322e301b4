"""The results of `accuracy`, as sentences, a table, files and a page."""
