"""Networks, and the passes that get them ready to run."""
