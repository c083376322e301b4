"""All that a comparison needs to know of the runtime that wrote a dump."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.known import KnownDefect
from workloads.tensor import DataType

#: The smallest float16 value that is not denormal.
SMALLEST_FLOAT16 = 2.0**-14


class Absence(Enum):
    """Why a tensor was not compared."""

    CONSTANT = auto()
    DAMAGED = auto()
    #: No file can have its name.
    FILE_NAME = auto()
    FUSED = auto()
    #: It is an input, and was given apart from the dump.
    GIVEN = auto()
    #: The model file has no tensor for it.
    INSIDE_OPERATOR = auto()
    LEFT_OUT = auto()
    #: A delegate left its operator to the interpreter, which dumps nothing.
    NOT_DELEGATED = auto()
    #: The runtime adds and drops such layers as it sees fit.
    OPTIMIZED = auto()
    OUTPUTS_ONLY = auto()
    #: A later tensor of the same name took its file.
    OVERWRITTEN = auto()
    UNEXPLAINED = auto()
    UNREAD = auto()
    #: A run that we made gave only some tensors, and this was not among them.
    UNTAPPED = auto()


class Role(Enum):
    """What kind of layer a name says that it is."""

    OTHER = auto()
    ACTIVATION = auto()
    CONSTANT = auto()
    #: A layer of the runtime's own, such as a converter.
    HELPER = auto()
    #: A layer of the model that only moves values, and that the runtime may drop.
    MOVE = auto()
    #: A reduction that the runtime may run in stages.
    REDUCTION = auto()
    #: One of those stages.
    STAGE = auto()


@dataclass(frozen=True)
class Name:
    """What a record's name tells without the model."""

    #: The layer whose values the record holds.
    layer: str
    #: The layer that does the work: another one, if `layer` was fused into it.
    base: str
    #: All the layers that were made into this one.
    parts: tuple[str, ...] = ()
    role: Role = Role.OTHER
    #: The index of its operator in the model file.
    node: int | None = None
    #: For an operator's own activation, the operator's other layer.
    activates: str | None = None
    #: For a converter, the narrow float type that it shows the run to use.
    precision: DataType | None = None
    #: For a transpose that was moved up the network, its name in the model.
    moved: str | None = None


@dataclass(frozen=True)
class Candidates:
    """The tensors of the model that a record may hold. Shapes and values decide among several."""

    slots: tuple[Slot, ...] = ()
    #: Whether the record comes from a layer that the model lacks, which only passes values on.
    is_copy: bool = False
    #: Whether the name says nothing, so that the record may be none of them.
    is_anonymous: bool = False


@dataclass(frozen=True)
class Leeway:
    """How far off a runtime's correct kernel may be, where that is more than ours."""

    #: For a quantized result: the most steps from the unrounded one, which may all go one way.
    steps: float = 0
    #: For a float result, on top of our tolerance: a share of the value, and an amount.
    share: float = 0
    amount: float = 0
    #: Whether its float32 weights may have been rounded to float16.
    float16_weights: bool = False
    #: Whether it may round both its factors to bfloat16 with no layer that shows it.
    bfloat16: bool = False
    #: Whether it may take operands that are denormal in float16 for zero.
    flushes_float16: bool = False


class Dialect:
    """The plain dialect: records have the names of the model's tensors, or of its layers.

    For another runtime, override what differs and call `armdebug.register_dialect`. Any dump may
    lack constants, reshapes, tensors that nothing reads, and a layer's values before a fused
    activation. No dialect needs to say so.
    """

    #: A dump whose manifest names this executor is of this dialect.
    name = "plain"
    #: False if its recurrent layers are known to start each inference from zero.
    keeps_state = True
    #: True if output files that bear no names may be in the alphabetical order of the outputs.
    sorts_outputs = False
    #: What `check` tells of, when it blames a layer that sets one off.
    defects: Sequence[KnownDefect] = ()

    def recognises(self, dump: Dump, index: NetworkIndex | None) -> bool:
        """Whether a dump that does not name its runtime is of this dialect.

        `index` is that of the model, where there is one.
        """
        return False

    def restore(self, records: Sequence[Record], index: NetworkIndex | None) -> list[Record]:
        """One inference's `records` in the model's layout, without those that mean nothing."""
        return list(records)

    def parse(self, name: str) -> Name:
        """What a record's `name` tells."""
        return Name(name, name)

    def inputs(self, records: Sequence[Record]) -> list[Record] | None:
        """Which of one inference's `records` are inputs, or None if their names do not tell."""
        return None

    def candidates(self, index: NetworkIndex, name: str, slot: int) -> Candidates:
        """The tensors of the model in `index` that a record of this `name` and `slot` may hold."""
        if layers := index.named(name):
            return Candidates(slots_at(layers, slot))
        return Candidates((index.tensors[name],) if name in index.tensors else ())

    def drops(self, index: NetworkIndex, slot: Slot) -> Absence | None:
        """Why a whole dump may lack the tensor in `slot`, if it may."""
        return None

    def dumps_instead(self, index: NetworkIndex, slot: Slot) -> Slot | None:
        """The later tensor that the runtime dumps under the name of `slot`, if it is another."""
        return None

    def moves_over(self, index: NetworkIndex, transpose: Layer) -> list[Layer]:
        """The layers before `transpose` that the runtime may run after it, and dump transposed."""
        return []

    def backends(self, dump: Dump, record: Record | None) -> Sequence[str]:
        """Those that may have made `record`, a tensor of `dump`. Empty if that is unknown."""
        return dump.provenance.backends if dump.provenance else ()

    def leeway(self, layer: Layer, record: Record | None) -> Leeway:
        """What a correct kernel for `layer` may add. `record` is its dumped result, if any."""
        return Leeway()


def slots_at(layers: Sequence[Layer], index: int) -> tuple[Slot, ...]:
    """The output at `index` of each layer that has one."""
    return tuple(layer.outputs[index] for layer in layers if index < len(layer.outputs))
