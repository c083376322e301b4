"""How a dump's input differs from the one that it should have been."""
