"""The grammar of Arm NN's layer names. Nothing here guesses: a name fits a pattern or does not."""

import re
from dataclasses import replace
from functools import lru_cache

from armdebug.runtimes.dialect import Name, Role
from workloads.tensor import DataType

#: `Conv2D:0:3` and `Conv2D:0:3:RELU6`, from the parser.
PARSER = re.compile(
    r"(?P<base>(?P<kind>[A-Za-z][\w:]*?):\d{1,9}:(?P<node>\d{1,9}))(?P<activation>:[A-Z][A-Z0-9_]*)?"
)
#: `Convolution2d:3` and `BoundedReLu:3`, from a delegate.
DELEGATE = re.compile(r"(?P<kind>[A-Z][A-Za-z0-9]*):(?P<node>\d{1,9})")
#: A layer that converts an output slot of the layer named.
AFTER = re.compile(r"convert_fp32_to_fp16-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL)
#: Layers that convert or reshape an input of the layer named.
BEFORE = (
    re.compile(r"convert_\w+16_to_fp32-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL),
    re.compile(r"convert_fp32_to_bf16-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL),
    re.compile(r"Reshape_for:(?P<layer>.*?)(?:-(?P<index>\d))?", re.DOTALL),
)
#: CpuAcc's fusion of an Add, a Mul, an Add and perhaps an activation.
ADD_MUL_ADD = re.compile(r"fused-(Add[\d:]+)-(Mul[\d:]+)-(Add[\d:]+)(?:-([\w:]+))?")
#: A pooling with the Pad before it folded in. A backend makes it, and keeps neither name.
PADDED_POOLING = "folded-pad-into-pool2d"

#: One stage of a reduction over several axes, which has lost its name.
_STAGE = re.compile(r"reduce_layer_\d+")
_MOVED_UP = re.compile(r"(?:moved_up-)+(.*)", re.DOTALL)
_JOINTS = re.compile(r"(?:^|(?<=-))(?:fused|folded|merged)-|-(?:into|with)(?=-)")
_CLAMP = re.compile(r"replaced-(.*?:\d+|[^-]*)-(.*)-with-BoundedRelu", re.DOTALL)
_MOST_NESTING = 32

_PRECISIONS = {
    "convert_fp32_to_fp16": DataType.FLOAT16,
    "convert_fp16_to_fp32": DataType.FLOAT16,
    "convert_fp32_to_bf16": DataType.BFLOAT16,
}
#: The kinds in the parser's names and in the delegates'.
_ROLES = {
    kind: role
    for role, kinds in {
        Role.ACTIVATION: "Activation ReLu BoundedReLu TanH Sigmoid LeakyReLu Elu HardSwish Gelu",
        Role.CONSTANT: "Constant ConstantAlpha ConstantBias ConstantFilter ConstantInput "
        "ConstantWeights FullyConnectedBias",
        Role.MOVE: "Reshape Squeeze ExpandDims Transpose Broadcast_to BroadcastTo ReshapeInput "
        "ReshapeSqueeze ReshapeExpandDims ReshapeUnpack",
        Role.REDUCTION: "Reduce Mean",
    }.items()
    for kind in kinds.split()
}


@lru_cache(maxsize=1 << 14)  # each inference has the same names
def parse(text: str, scheme: re.Pattern[str] = PARSER) -> Name:
    """All that a name tells. `scheme` is that of the layers before the optimizer changed them."""
    if text == PADDED_POOLING:
        return Name(text, text)
    name = _unfold(text)
    if text.startswith("Constant:"):
        return replace(name, role=Role.CONSTANT)
    if _STAGE.fullmatch(text):
        return replace(name, role=Role.STAGE)
    if moved := _MOVED_UP.fullmatch(name.layer):
        return replace(name, role=Role.HELPER, moved=moved[1])
    if any(pattern.fullmatch(name.layer) for pattern in (AFTER, *BEFORE)):
        return replace(name, role=Role.HELPER, precision=_PRECISIONS.get(text.partition("-")[0]))
    match = scheme.fullmatch(name.layer)
    if not match:
        return name
    if match.groupdict().get("activation"):
        return replace(name, role=Role.ACTIVATION, node=int(match["node"]), activates=match["base"])
    role = _ROLES.get(match["kind"].partition(":")[0], Role.OTHER)
    return replace(name, role=role, node=int(match["node"]))


def _unfold(text: str, depth: int = 0) -> Name:
    """Undo `fused-`, `folded-`, `merged-`, `replaced-` and `as_reshape-`, however they nest."""
    if depth < _MOST_NESTING:
        if text.startswith("as_reshape-"):
            return _unfold(text.removeprefix("as_reshape-"), depth + 1)
        if clamp := _CLAMP.fullmatch(text):
            return Name(clamp[2], clamp[2], clamp.groups())
        if chain := ADD_MUL_ADD.fullmatch(text):
            parts = tuple(filter(None, chain.groups()))
            return Name(parts[-1], chain[3], parts)
        if halves := _halves(text):
            first, second = (_unfold(half, depth + 1) for half in halves)
            layer = first.layer if text.startswith("fused-") else second.layer
            parts = (*(first.parts or [first.layer]), *(second.parts or [second.layer]))
            return Name(layer, second.base, parts)
    return Name(text, text)


def _halves(text: str) -> tuple[str, str] | None:
    """The two names in `fused-A-into-B` and the like, which nest as brackets do."""
    if not text.startswith(("fused-", "folded-", "merged-")):
        return None
    depth = 0
    for joint in _JOINTS.finditer(text):
        if not text.startswith("-with-BoundedRelu", joint.start()):
            depth += -1 if joint[0].startswith("-") else 1
        if not depth:
            return text[text.index("-") + 1 : joint.start()], text[joint.end() + 1 :]
    return None
