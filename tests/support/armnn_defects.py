"""Whether a fault on the board is a known defect, and LiteRT's word on its layer."""

import tempfile
from pathlib import Path

import numpy as np

from armdebug.formats.format import format_named
from tests.support.oracles import litert_outputs


def defect_of(fault):
    """The operators of the known defect that a fault may be, or None."""
    return fault.known_defect and fault.known_defect.operators


def litert_confirms(report, fault):
    """Whether LiteRT's reference kernel for the layer is far nearer to us than to the device.

    None if it cannot run the layer, or cannot be given the device's state.
    """
    if not fault.read_evidence or fault.row.is_constant or fault.row.layer.operator.stateful:
        return None
    evidence = fault.read_evidence()
    nodes = {layer.node for layer in evidence.layers if layer.node}
    content, slots = format_named("tflite").excerpt(report.network, nodes, evidence.output)
    inputs = [evidence.inputs[s].astype(s.info.dtype.numpy).reshape(s.info.shape) for s in slots]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "layer.tflite").write_bytes(content)
        try:
            (theirs,) = litert_outputs(Path(folder, "layer.tflite"), inputs)
        except (RuntimeError, ValueError):
            return None
    ours, device = (
        np.abs(np.float64(x).ravel() - theirs.ravel()).max()
        for x in (evidence.expected, evidence.actual)
    )
    return not device <= 2 * ours
