"""Why a tensor is wrong, and where in it."""
