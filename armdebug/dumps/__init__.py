"""Dumps: records, their text, and the sinks and readers that store and load them."""
