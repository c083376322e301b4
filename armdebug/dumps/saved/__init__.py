"""Tensors as people save them. The model tells which is which, and how their values are held."""

from collections.abc import Mapping, Sequence

from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DumpError
from armdebug.dumps.saved.keys import identify
from armdebug.dumps.saved.layout import restore_layout
from armdebug.dumps.saved.raw import split_joined, type_raw
from armdebug.dumps.saved.tensors import Assumption, Saved, UnreadableError
from armdebug.dumps.saved.values import refuse_beginnings, restore_quantized
from armdebug.graph.network import Network, Slot
from workloads.tensor import Array

__all__ = ["Assumption", "interpret"]


def interpret(
    dump: Dump,
    network: Network,
    inputs: Mapping[Slot, Array] | None = None,
    taps: Sequence[Slot] = (),
) -> tuple[Dump, list[Assumption]]:
    """The dump with the model's names, types and layout, and what was assumed on the way.

    `inputs` are the stored inputs of the first inference, where they are known apart from the
    dump. `taps` are the outputs that `instrument` adds after the model's own.
    """
    if dump.provenance or not dump.records:
        return dump, []
    saved = Saved(dump, network, taps)
    try:
        split_joined(saved)
        identify(saved)
        refuse_beginnings(saved)
        type_raw(saved)
        restore_quantized(saved)
        restore_layout(saved, inputs or {})
    except UnreadableError as error:
        raise DumpError(f"{dump.path}: {error}") from None
    return saved.as_dump(), list(dict.fromkeys(saved.assumptions))
