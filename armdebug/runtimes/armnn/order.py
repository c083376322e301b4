"""The order of execution of records that came with none, as in Arm NN's folders."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from armdebug.dumps.record import Record

if TYPE_CHECKING:
    from armdebug.graph.network import Network

# `Conv2D:0:3` from the parser, else `Convolution2d:3` from a delegate.
_PARSER_INDEX = re.compile(r"(?<=\w):\d{1,9}:(\d{1,9})(?!\d)")
_DELEGATE_INDEX = re.compile(r"(?:^|-|_for:)[A-Z][A-Za-z0-9]*:(\d{1,9})(?!\d)")
#: Layers that share their operator's index: those that run before it, and those that run after.
_BEFORE = re.compile(r"Reshape_for:|Reshape:\d+$|convert_fp16_to_fp32-|Constant")
_ACTIVATION = re.compile(r":(RELU6?|TANH)$|^(BoundedReLu|ReLu|TanH|Sigmoid):|^Floor:")
_HELPER = re.compile(r"^(Constant:|convert_|reduce_layer_)")

Rank = tuple[int, float, int, list[str | int], int]


def in_execution_order(records: Iterable[Record], network: "Network | None") -> list[Record]:
    """By the network's graph where it is given, else by operator index. Never by guid."""
    records = list(records)
    is_parsers = any(_PARSER_INDEX.search(record.name) for record in records)
    pattern = _PARSER_INDEX if is_parsers else _DELEGATE_INDEX
    layers = network.layers if network else []
    places = {layer.name: place for place, layer in enumerate(layers)}
    node_places = {layer.node.index: place for place, layer in enumerate(layers) if layer.node}

    def rank(record: Record) -> Rank:
        name, stage = record.name, _stage(record.name)
        indices = [] if name.startswith("Constant:") else list(map(int, pattern.findall(name)))
        if name in places:
            place: float = places[name]
        elif not indices:  # an input, a constant or an output's converter
            place = float("inf") if name.startswith("convert_fp16_to_fp32-") else -1
        else:
            place = node_places.get(max(indices), len(layers) + max(indices))
        return record.inference, place, stage, _natural(name), record.slot

    return sorted(records, key=rank)


def is_input(name: str) -> bool:
    """Arm NN names all else by a pattern."""
    return not any(pattern.search(name) for pattern in (_PARSER_INDEX, _DELEGATE_INDEX, _HELPER))


def _stage(name: str) -> int:
    """Where a layer runs among those of one operator."""
    if name.startswith("convert_fp32_to_fp16-"):
        return 4
    if _BEFORE.match(name):
        return 1 if name.startswith("Constant:") else -1
    stage = 2 if _ACTIVATION.search(name) else 0
    return stage + 1 if name.startswith("ExpandDims:") else stage


def _natural(name: str) -> list[str | int]:
    """A key that puts "layer2" before "layer10"."""
    parts = re.split(r"([0-9]{1,9})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]
