from tests.cl.conftest import rng

__all__ = ["rng"]
