"""Golden runs: other runtimes' tensors, dumped under our layer names."""
