"""Why a dump may lack one of its model's tensors and still be whole."""

from collections.abc import Sequence

from armdebug.compare.align.directory import TRANSPOSES, Directory
from armdebug.dumps.dump import Dump
from armdebug.graph.network import CONSTANT, INPUT, STAND_IN, Layer, Slot
from armdebug.runtimes.executor import selected

#: What the delegates leave to TFLite, which dumps nothing.
_NOT_DELEGATED = ("SQUARE", "LEAKY_RELU", "CUSTOM", "TFLite_Detection_PostProcess")


def is_armnn_folder(dump: Dump) -> bool:
    """Whether Arm NN's `-F` wrote it, which keeps one file for each name."""
    return dump.provenance is None and dump.path.is_dir() and not dump.outputs_only


def left_out(dump: Dump, name: str, globs: Sequence[str]) -> bool:
    """Whether `--layers` kept this layer out of the dump."""
    asked = dump.provenance.layers if dump.provenance else ()
    return not (selected(name, asked) and selected(name, globs))


class Absences:
    def __init__(self, directory: Directory, dump: Dump, globs: Sequence[str]):
        self._directory, self._dump, self._globs = directory, dump, globs
        self._is_folder = is_armnn_folder(dump)
        self._damaged = {
            layer for p in dump.problems if p.name for layer in directory.layers(p.name)
        }
        self._folded: set[Layer] = set()
        transposes = 0
        for layer in directory.network.layers:
            sources = [slot.layer for slot in layer.inputs if slot]
            is_constant = layer.operator not in (INPUT, STAND_IN) and not layer.operator.stateful
            if is_constant and all(source in self._folded for source in sources):
                self._folded.add(layer)
            else:
                transposes += layer.operator.name in TRANSPOSES
        self._can_cancel = transposes > 1
        self._is_delegated = any(directory.is_delegates(record.name) for record in dump)

    def is_needed(self, slot: Slot) -> bool:
        """Whether every whole dump holds this tensor."""
        reader = self._directory.sole_reader(slot)
        is_fusable = reader and reader.operator.name == "Activation"
        return not self.excuse(slot) and (slot.layer.operator is INPUT or not is_fusable)

    def is_damaged(self, layer: Layer) -> bool:
        return layer in self._damaged

    def may_be_optimized(self, layer: Layer) -> bool:
        """Whether Arm NN's optimizer can be why the dump lacks this layer."""
        is_foreign = self._dump.provenance is None and layer not in self._damaged
        return is_foreign and not left_out(self._dump, layer.name, self._globs)

    def excuse(self, slot: Slot) -> str | None:
        """What explains that the dump lacks it, apart from fusion."""
        layer, name = slot.layer, slot.layer.name
        if layer in self._damaged:
            return "its record is damaged"
        if left_out(self._dump, name, self._globs):
            return "left out by --layers"
        if layer.operator is INPUT:
            return None if self._directory.is_read(slot) else "nothing reads it"
        if self._dump.outputs_only:
            return "the dump holds only outputs"
        return self._optimized_away(slot) or self._overwritten(layer)

    def with_bias(self, slot: Slot) -> Slot | None:
        """The Add that Arm NN's ONNX parser merged into this MatMul, and dumps under its name."""
        product, add = slot.layer, self._directory.sole_reader(slot)
        kinds = [layer and layer.node and layer.node.kind for layer in (product, add)]
        if not add or kinds != ["MatMul", "Add"] or self._dump.provenance:
            return None
        sources = (source.layer for source in (*product.inputs, *add.inputs) if source)
        constants = [layer for layer in sources if layer.operator is CONSTANT]
        # That parser does not name constants, so a dump that does is one of ours.
        names = [layer.name for layer in (add, *constants)]
        is_seen = any(n in self._dump or left_out(self._dump, n, self._globs) for n in names)
        return add.outputs[0] if len(constants) == 2 and not is_seen else None

    def _optimized_away(self, slot: Slot) -> str | None:
        layer, model = slot.layer, self._directory.network.model
        if layer.operator is CONSTANT or layer in self._folded:
            return "it is a constant"
        if self.with_bias(slot):
            return "Arm NN merges it with its bias"
        if layer.operator.name == "Reshape":
            return "Arm NN drops reshapes"
        if layer.operator.name in TRANSPOSES and self._can_cancel:
            return "Arm NN drops transposes that cancel or repeat"
        if model and slot.tensor is None:
            return "it is inside one of the model's operators"
        if not slot.info.size or not self._directory.is_read(slot):
            return "nothing reads it"
        is_left = layer.operator is STAND_IN or (layer.node and layer.node.kind in _NOT_DELEGATED)
        return "the delegate leaves it to TFLite" if is_left and self._is_delegated else None

    def _overwritten(self, layer: Layer) -> str | None:
        if not self._is_folder:
            return None
        if "/" in layer.name:
            return "Arm NN's -F drops names with a /"
        is_shared = len(layer.outputs) > 1 or len(self._directory.layers(layer.name)) > 1
        return "Arm NN's -F keeps one tensor of each name" if is_shared else None
