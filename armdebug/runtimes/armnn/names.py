"""The grammar of Arm NN's layer names. Nothing here guesses: a name fits a pattern or does not."""

import re
from dataclasses import dataclass

#: `Conv2D:0:3` and `Conv2D:0:3:RELU6`, from the parser.
PARSER = re.compile(
    r"(?P<base>(?P<kind>[A-Za-z][\w:]*?):\d{1,9}:(?P<node>\d{1,9}))(?P<activation>:[A-Z][A-Z0-9_]*)?"
)
#: `Convolution2d:3` and `BoundedReLu:3`, from a delegate.
DELEGATE = re.compile(r"(?P<kind>[A-Z][A-Za-z0-9]*):(?P<node>\d{1,9})")
DELEGATE_ACTIVATIONS = frozenset(
    (
        "Activation",
        "ReLu",
        "BoundedReLu",
        "TanH",
        "Sigmoid",
        "LeakyReLu",
        "Elu",
        "HardSwish",
        "Gelu",
    )
)
#: A layer that converts an output slot of the layer named.
AFTER = re.compile(r"convert_fp32_to_fp16-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL)
#: Layers that convert or reshape an input of the layer named.
BEFORE = (
    re.compile(r"convert_\w+16_to_fp32-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL),
    re.compile(r"convert_fp32_to_bf16-(?P<index>\d{1,9})-(?P<layer>.*)", re.DOTALL),
    re.compile(r"Reshape_for:(?P<layer>.*?)(?:-(?P<index>\d))?", re.DOTALL),
)
#: One stage of a reduction over several axes, which has lost its name.
REDUCE_STAGE = re.compile(r"reduce_layer_\d+")
_MOVED_UP = re.compile(r"(?:moved_up-)+(.*)", re.DOTALL)

_JOINTS = re.compile(r"(?:^|(?<=-))(?:fused|folded|merged)-|-(?:into|with)(?=-)")
_CLAMP = re.compile(r"replaced-(.*?:\d+|[^-]*)-(.*)-with-BoundedRelu", re.DOTALL)
_MOST_NESTING = 32


@dataclass(frozen=True)
class Parts:
    """The layers that the optimizer made into one."""

    #: The one whose values the record holds, and the one that does the work.
    output: str
    base: str
    every: tuple[str, ...]


def unfold(name: str, depth: int = 0) -> Parts:
    """Undo `fused-`, `folded-`, `merged-`, `replaced-` and `as_reshape-`, however they nest."""
    if depth < _MOST_NESTING:
        if name.startswith("as_reshape-"):
            return unfold(name.removeprefix("as_reshape-"), depth + 1)
        if clamp := _CLAMP.fullmatch(name):
            return Parts(clamp[2], clamp[2], clamp.groups())
        if halves := _halves(name):
            first, second = (unfold(half, depth + 1) for half in halves)
            output = first.output if name.startswith("fused-") else second.output
            return Parts(output, second.base, first.every + second.every)
    return Parts(name, name, (name,))


def _halves(name: str) -> tuple[str, str] | None:
    """The two names in `fused-A-into-B` and the like, which nest as brackets do."""
    if not name.startswith(("fused-", "folded-", "merged-")):
        return None
    depth = 0
    for joint in _JOINTS.finditer(name):
        if not name.startswith("-with-BoundedRelu", joint.start()):
            depth += -1 if joint[0].startswith("-") else 1
        if not depth:
            return name[name.index("-") + 1 : joint.start()], name[joint.end() + 1 :]
    return None


def hoisted(name: str) -> str | None:
    """The transpose that a layer of this name stands for, further up."""
    moved = _MOVED_UP.fullmatch(name)
    return moved[1] if moved else None


def is_helper(name: str) -> bool:
    """Whether Arm NN adds or drops such a layer by its version, its backend or its options."""
    patterns = (AFTER, *BEFORE, REDUCE_STAGE, _MOVED_UP)
    return any(pattern.fullmatch(name) for pattern in patterns)


def is_constant(name: str) -> bool:
    return name.startswith(("Constant:", "ConstantFilter:", "ConstantBias:", "ConstantInput:"))
