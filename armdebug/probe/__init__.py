"""`check` on a target: run a model there with and without taps, and judge what comes back."""
