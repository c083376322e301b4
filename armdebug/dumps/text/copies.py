"""The name under which Arm NN prints a tensor that an accelerator holds.

Debug layers run on CpuRef, so such a tensor reaches them through a copy layer. The record then has
the name of that copy and slot 0. The layer's own name and slot are inside the copy's name.
"""

import re

_START = re.compile(r"\[ (.*?) \((\d{1,9})\) -> ", re.DOTALL)


def copy_name(name: str, slot: int) -> str:
    """Such as `[ Split:0:1 (5) -> DebugLayerAfterSplit:0:1_5 (0) ]`."""
    return f"[ {name} ({slot}) -> DebugLayerAfter{name}_{slot} (0) ]"


def copied_slot(printed: str, is_cut: bool = False) -> tuple[str, int] | None:
    """The name and slot of the layer whose copy is named `printed`, if that is a copy's name.

    With `is_cut`, `printed` may lack its end.
    """
    if start := _START.match(printed):
        name, slot = start[1], int(start[2])
        whole = copy_name(name, slot)
        if whole == printed or (is_cut and whole.startswith(printed)):
            return name, slot
    return None
