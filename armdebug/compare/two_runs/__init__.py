"""Two dumps side by side, with their model or without it."""
