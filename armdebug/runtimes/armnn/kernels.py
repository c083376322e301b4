"""Where the Compute Library's kernels are coarser than ours, and still correct."""

from armdebug.graph.network import Layer
from armdebug.runtimes.dialect import Leeway


def accelerated_leeway(layer: Layer) -> Leeway:
    return Leeway()
