"""Why a dump may lack one of its model's tensors and still be whole."""

from collections.abc import Sequence

from armdebug.dumps.dump import Dump
from armdebug.dumps.filenames import can_name_a_file
from armdebug.formats.format import format_named
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import INPUT, Layer, Slot
from armdebug.runtimes.dialect import Absence, Dialect
from armdebug.runtimes.executor import selected
from workloads.ops import Trait


def is_left_out(dump: Dump, name: str, globs: Sequence[str]) -> bool:
    """Whether `--layers` kept this layer out of the dump."""
    asked = dump.provenance.layers if dump.provenance else ()
    return not (selected(name, asked) and selected(name, globs))


def lost_in_folder(dump: Dump, name: str, is_shared: bool) -> Absence | None:
    """Why a folder with a file for each name lacks this one. `is_shared` if others have it too."""
    if not dump.one_per_name:
        return None
    if not can_name_a_file(name, dump.is_accelerated):
        return Absence.FILE_NAME
    return Absence.OVERWRITTEN if is_shared else None


class Absences:
    def __init__(self, index: NetworkIndex, dialect: Dialect, dump: Dump, globs: Sequence[str]):
        self._index, self._dialect, self._dump, self._globs = index, dialect, dump, globs
        cut = (dialect.candidates(index, p.name, p.slot) for p in dump.problems if p.name)
        self._damaged = {slot.layer for found in cut if not found.is_copy for slot in found.slots}

    def is_damaged(self, layer: Layer) -> bool:
        return layer in self._damaged

    def was_lost(self, slot: Slot) -> Absence | None:
        """Why the dump lacks a tensor that the runtime may well have computed."""
        layer = slot.layer
        if layer in self._damaged:
            return Absence.DAMAGED
        if is_left_out(self._dump, layer.name, self._globs):
            return Absence.LEFT_OUT
        if layer.operator is INPUT:  # nothing can be judged without it, however it was lost
            return None
        if self._dump.outputs_only:
            return Absence.OUTPUTS_ONLY
        is_shared = len(layer.outputs) > 1 or len(self._index.named(layer.name)) > 1
        return lost_in_folder(self._dump, layer.name, is_shared)

    def excuse(self, slot: Slot) -> Absence | None:
        """What explains that the dump lacks it, apart from a fused activation."""
        layer, index = slot.layer, self._index
        if lost := self.was_lost(slot):
            return lost
        model = index.network.model
        if layer.node and slot.tensor is None and model and format_named(model.format).names_nodes:
            return Absence.FUSED  # it is judged with the layer that has its node's name
        if not index.is_read(slot) or not slot.info.size:
            return Absence.UNREAD
        if layer.operator is INPUT:
            return None
        if layer in index.fixed:
            return Absence.CONSTANT
        if Trait.RESHAPES in layer.operator.traits:
            return Absence.OPTIMIZED
        if model and slot.tensor is None:
            return Absence.INSIDE_OPERATOR
        return self._dialect.drops(index, slot)

    def is_needed(self, slot: Slot) -> bool:
        """Whether every whole dump holds this tensor."""
        reader = self._index.sole_reader(slot)
        may_be_fused = reader and Trait.ACTIVATES in reader.operator.traits
        return not self.excuse(slot) and (slot.layer.operator is INPUT or not may_be_fused)
