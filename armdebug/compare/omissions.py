"""What a dump lacks for no good reason, and what it holds for none."""

from armdebug.compare.findings import ExtraRecords, ForeignLayers, LacksInputs, LacksLayers
from armdebug.compare.walk.inference import Walk
from armdebug.graph.network import INPUT
from armdebug.runtimes.armnn import names


def note_omissions(walk: Walk) -> None:
    """Call this once the walk has been through every layer."""
    capture, path = walk.capture, walk.capture.dump.path
    inference = walk.inference if capture.inferences > 1 else None
    lacking = [slot.layer for slot in walk.unexplained]
    if inputs := tuple(layer.name for layer in lacking if layer.operator is INPUT):
        capture.findings.append(LacksInputs(path, inputs, inference))
    if others := tuple(layer.name for layer in lacking if layer.operator is not INPUT):
        capture.findings.append(LacksLayers(path, others, inference))
    strays = [r.name for r in walk.alignment.strays if not names.is_constant(r.name)]
    if foreign := tuple(name for name in strays if names.PARSER.fullmatch(name)):
        capture.findings.append(ForeignLayers(path, foreign))
    if extra := tuple(name for name in strays if name not in foreign):
        capture.findings.append(ExtraRecords(extra))
    walk.values.clear()
