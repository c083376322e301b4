"""Finding a runtime's defects: small models are made, run on it and judged."""
