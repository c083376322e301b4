"""The dialects of Arm NN's two TFLite delegates, which name layers `<Kind>:<node>`."""

from collections.abc import Sequence
from itertools import takewhile
from typing import ClassVar

from armdebug.dumps.dump import Dump
from armdebug.dumps.record import Record
from armdebug.graph.index import NetworkIndex
from armdebug.graph.network import STAND_IN, Layer, Slot
from armdebug.runtimes.armnn import names
from armdebug.runtimes.armnn.defects import KERNEL_DEFECTS
from armdebug.runtimes.armnn.dialect import ArmNn
from armdebug.runtimes.dialect import Absence, Name, Role
from workloads.ops import Trait

#: The operators that every release of the delegates takes. A dump may lack any other.
_DELEGATED = """
    ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CAST CEIL CONCATENATION
    CONV_2D CONV_3D DEPTH_TO_SPACE DEPTHWISE_CONV_2D DEQUANTIZE DIV ELU EQUAL EXP EXPAND_DIMS FILL
    FLOOR FLOOR_DIV FULLY_CONNECTED GATHER GATHER_ND GREATER GREATER_EQUAL HARD_SWISH
    L2_NORMALIZATION L2_POOL_2D LESS LESS_EQUAL LOCAL_RESPONSE_NORMALIZATION LOG LOGICAL_AND
    LOGICAL_NOT LOGICAL_OR LOGISTIC LOG_SOFTMAX LSTM MAX_POOL_2D MAXIMUM MEAN MINIMUM MIRROR_PAD MUL
    NEG NOT_EQUAL PACK PAD PADV2 POW PRELU QUANTIZE RANK REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU
    RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR REVERSE_V2 RSQRT SHAPE SIN
    SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SPLIT_V SQRT SQUARED_DIFFERENCE SQUEEZE
    STRIDED_SLICE SUB SUM TANH TILE TRANSPOSE TRANSPOSE_CONV UNIDIRECTIONAL_SEQUENCE_LSTM UNPACK
""".split()  # noqa: SIM905


class OpaqueDelegate(ArmNn):
    name = "armnn-opaque-delegate"
    defects = KERNEL_DEFECTS
    #: For the kinds of constant that say so, which of its operator's inputs each is.
    constants: ClassVar = {"ConstantFilter": 1, "ConstantAlpha": 1, "ConstantBias": 2}

    def recognises(self, dump: Dump, index: NetworkIndex | None) -> bool:
        """Text in which most names are a delegate's. Before 23.08 they were all empty."""
        if dump.outputs_only:  # with a delegate, `-w` writes bare numbers
            return all(record.info is None for record in dump)
        if all(record.exact and record.name for record in dump):
            return False
        parsed = map(self.parse, {record.name for record in dump if record.name})
        layers = [name.layer for name in parsed if name.role not in (Role.HELPER, Role.STAGE)]
        kinds = [
            name
            for name in layers
            if names.DELEGATE.fullmatch(name)
            and not (index and (index.named(name) or name in index.tensors))
        ]
        return not layers or 2 * len(kinds) > len(layers)

    def restore(self, records: Sequence[Record], index: NetworkIndex | None) -> list[Record]:
        """FLOOR_DIV is `Div:3` and then `Floor:3`, which holds the result."""
        floors = (record.name for record in records if record.name.startswith("Floor:"))
        quotients = {name.replace("Floor", "Div") for name in floors}
        return [r for r in super().restore(records, index) if r.name not in quotients]

    def parse(self, name: str) -> Name:
        return names.parse(name, names.DELEGATE)

    def inputs(self, records: Sequence[Record]) -> list[Record] | None:
        """They are unnamed. So are those of a later part of the model, after a layer has run."""
        layers = [r for r in records if self.parse(r.name).role is not Role.CONSTANT]
        first = list(takewhile(lambda record: not record.name, layers))
        return first if len(first) < len(layers) else None

    def layers(self, index: NetworkIndex, name: str) -> list[Layer]:
        match = names.DELEGATE.fullmatch(name)
        if not match:
            return index.named(name) if name else []
        kind, layers, role = match["kind"], index.of_node(int(match["node"])), self.parse(name).role
        if role is Role.CONSTANT:
            place = self.constants.get(kind)
            chosen = slice(None) if place is None else slice(place, place + 1)
            sources = (slot.layer for layer in layers for slot in layer.inputs[chosen] if slot)
            return [source for source in sources if source in index.fixed]
        if role is Role.ACTIVATION:
            return [layer for layer in layers if Trait.ACTIVATES in layer.operator.traits]
        if kind.startswith("Reshape"):
            return [layer for layer in layers if Trait.RESHAPES in layer.operator.traits]
        side = Trait.ACTIVATES | Trait.RESHAPES
        working = [layer for layer in layers if not layer.operator.traits & side]
        return [layer for layer in layers if layer.operator.name == kind] or working or layers

    def copied(self, index: NetworkIndex, name: str) -> tuple[Slot, ...]:
        """A delegate may reshape any tensor of an operator."""
        match = names.DELEGATE.fullmatch(name)
        if match and match["kind"].startswith("Reshape"):
            layers = index.of_node(int(match["node"]))
            return tuple(s for layer in layers for s in (*layer.inputs, *layer.outputs) if s)
        return super().copied(index, name)

    def drops(self, index: NetworkIndex, slot: Slot) -> Absence | None:
        layer = slot.layer
        if layer.operator is STAND_IN or (layer.node and layer.node.kind not in _DELEGATED):
            return Absence.NOT_DELEGATED
        return super().drops(index, slot)


class ClassicDelegate(OpaqueDelegate):
    """It differs only in what it calls the layers around a FullyConnected."""

    name = "armnn-delegate"
    constants: ClassVar = OpaqueDelegate.constants | {"ConstantWeights": 1, "FullyConnectedBias": 2}

    def recognises(self, dump: Dump, index: NetworkIndex | None) -> bool:
        own = ("ConstantWeights:", "FullyConnectedBias:", "ReshapeInput:")
        return any(r.name.startswith(own) for r in dump) and super().recognises(dump, index)
