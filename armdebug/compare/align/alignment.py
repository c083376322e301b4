"""Which record of one inference holds which tensor of the model."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from operator import mul

from armdebug.dumps.record import Record
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.dialect import Candidates
from workloads.tensor import Shape


@dataclass
class Ambiguity:
    """Records of one name and shape, of which only the values can tell what each holds."""

    records: list[Record]
    candidates: Candidates


@dataclass
class Alignment:
    records: dict[Slot, Record] = field(default_factory=dict)
    #: What converters and reshapes that the model lacks made of a tensor.
    copies: defaultdict[Slot, list[Record]] = field(default_factory=lambda: defaultdict(list))
    #: The layers that the runtime made part of another.
    fused: set[Layer] = field(default_factory=set)
    #: Records that stand for nothing in the model.
    strays: list[Record] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)

    def bind(self, slot: Slot, record: Record, is_copy: bool) -> None:
        if is_copy:
            self.copies[slot].append(record)
        else:
            self.records[slot] = record


def fits(shape: Shape, slot: Slot) -> bool:
    """Whether a record's shape is the tensor's, but for neighbouring axes that are joined.

    [1024, 16] fits [1, 32, 32, 16], and [1, 16, 32, 32] does not.
    """
    if shape == slot.info.shape:
        return True
    if math.prod(shape) != slot.info.size:
        return False
    ours, theirs = ({1, *accumulate(sizes, mul)} for sizes in (slot.info.shape, shape))
    return not slot.info.size or ours <= theirs or theirs <= ours
