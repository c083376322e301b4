"""Other runtimes: what is known of each, and how to run a model on it."""
