"""The dialect of Arm NN's parsers, and that of our own runtime, which names layers as they do."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.armnn import names
from armdebug.runtimes.armnn.defects import KERNEL_DEFECTS, PARSER_DEFECTS
from armdebug.runtimes.armnn.dialect import ArmNn, ArmNnNames
from armdebug.runtimes.dialect import Role, slots_at
from workloads.ops import Trait
from workloads.tensor import Array

#: A state this small changes no float32 sum of values near 1.
NEGLIGIBLE_STATE = 2.0**-24
#: Without the model, a constant is taken for such a state only if it is all but denormal.
_STRAY = 2.0**-100


class OwnRuntime(ArmNnNames):
    name = "armdebug"

    def recognises(self, dump: Dump, index: NetworkIndex | None) -> bool:
        """Only records that we made say which operator they come from."""
        return any(record.origin for record in dump)


class Parser(ArmNn):
    name = "armnn"
    defects = (*PARSER_DEFECTS, *KERNEL_DEFECTS)
    keeps_state = False
    sorts_outputs = True

    def recognises(self, dump: Dump, index: NetworkIndex | None) -> bool:
        """Whatever has the parser's names, or is Arm NN's text and not keyed by tensor names."""
        tensors = index.tensors if index else {}
        if dump.outputs_only:  # `-w` names an output in its text, and not by a `.npy` file's name
            return dump.path.suffix != ".npy" or any(r.name not in tensors for r in dump)
        others = (record for record in dump if record.name not in tensors)
        return any(not r.exact or names.parse(r.name).node is not None for r in others)

    def restore(self, records: Sequence[Record], index: NetworkIndex | None) -> list[Record]:
        records = _without_quotients(super().restore(records, index))
        if all(record.name for record in records):  # only an LSTM has no name
            return records
        if index is None:
            constants = {r.name for r in records if names.parse(r.name).role is Role.CONSTANT}
            return [_cleared(r, _STRAY) if r.name in constants else r for r in records]
        states = {slot.layer.name for layer in index.named("") for slot in _states(layer)}
        return [_cleared(r, NEGLIGIBLE_STATE) if r.name in states else r for r in records]

    def inputs(self, records: Sequence[Record]) -> list[Record] | None:
        """The TFLite parser names all else by a pattern, but for an LSTM, which has no name."""
        parsed = [(record, names.parse(record.name)) for record in records]
        has_lstm = any(not record.name and record.slot == 2 for record in records)
        if not has_lstm and all(name.node is None for _, name in parsed):
            return None
        return [r for r, name in parsed if r.name and name.node is None and name.role is Role.OTHER]

    def layers(self, index: NetworkIndex, name: str) -> list[Layer]:
        """Some names differ between releases."""
        model = index.network.model
        if not name and not (model and model.format == "tflite"):
            return []  # the ONNX parser leaves constants and some layers unnamed
        if layers := index.named(name):
            # Until 21.08, the reshape before a FullyConnected has that layer's own name.
            return [*index.named(f"Reshape_for:{name}"), *layers]
        match = names.PARSER.fullmatch(name)
        layers = index.of_node(int(match["node"])) if match else []
        if match and match["activation"] and index.named(match["base"]):
            return [layer for layer in layers[1:] if Trait.ACTIVATES in layer.operator.traits]
        if match and match["kind"] == "Div" and not match["activation"]:
            return [layer for layer in layers if layer.node and layer.node.kind == "FLOOR_DIV"]
        return []

    def copied(self, index: NetworkIndex, name: str) -> tuple[Slot, ...]:
        """An activation that the model lacks should change nothing."""
        if base := names.parse(name).activates:
            return slots_at(index.named(base), 0)
        return super().copied(index, name)


def _without_quotients(records: Sequence[Record]) -> list[Record]:
    """FLOOR_DIV is a division and then a Floor of the same name, which holds the result."""
    kept: list[Record | None] = []
    quotients: dict[str, int] = {}
    for record in records:
        if record.name in quotients:
            kept[quotients[record.name]] = None
            record = replace(record, name="Floor" + record.name.removeprefix("Floor"))
        elif record.name.startswith(("Div:", "FloorDiv:")):
            quotients[record.name] = len(kept)
        kept.append(record)
    return [record for record in kept if record]


def _states(layer: Layer) -> list[Slot]:
    inputs = (layer.inputs[place] for place, _ in layer.operator.state)
    return [slot for slot in inputs if slot]


def _cleared(record: Record, limit: float) -> Record:
    """The parser fills an LSTM's first state from memory that it does not own.

    Floats are then mostly too small to matter, and count as the zeros that they should be.
    """

    def read() -> Array:
        values = record.read()
        return np.zeros_like(values) if np.all(np.abs(values) < limit) else values

    return replace(record, read=read)
