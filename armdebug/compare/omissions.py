"""What a dump lacks for no good reason, and what it holds for none."""

from armdebug.compare.findings import ExtraRecords, ForeignLayers, LacksInputs, LacksLayers
from armdebug.compare.walk.inference import Walk
from armdebug.graph.network import INPUT
from armdebug.runtimes.dialect import Role


def note_omissions(walk: Walk) -> None:
    """Call this once the walk has been through every layer."""
    run, path = walk.run, walk.run.dump.path
    inference = walk.inference if run.inferences > 1 else None
    lacking = [slot.layer for slot in walk.unexplained]
    if inputs := tuple(layer.name for layer in lacking if layer.operator is INPUT):
        run.findings.append(LacksInputs(path, inputs, inference))
    if others := tuple(layer.name for layer in lacking if layer.operator is not INPUT):
        run.findings.append(LacksLayers(path, others, inference))
    parsed = {record.name: run.dialect.parse(record.name) for record in walk.alignment.strays}
    strays = [name for name in parsed if parsed[name].role is not Role.CONSTANT]
    if foreign := tuple(name for name in strays if parsed[name].node is not None):
        run.findings.append(ForeignLayers(path, foreign))
    if extra := tuple(name for name in strays if name not in foreign):
        run.findings.append(ExtraRecords(extra))
    walk.values.clear()
