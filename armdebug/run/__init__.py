"""Our own runtime, and the inputs that a run takes."""
