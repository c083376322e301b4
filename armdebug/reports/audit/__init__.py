"""What an audit found: in words, in the terminal, as JSON and as a page, and its reproducers."""
