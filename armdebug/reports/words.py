"""Names, counts and numbers, as every sentence spells them."""

import math
from collections.abc import Iterable, Sequence


def listed(names: Iterable[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [name or '""' for name in dict.fromkeys(names)]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def counted(count: int, noun: str) -> str:
    """Such as "1 tensor" or "1,024 tensors"."""
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def placed(name: str, slot: int = 0, inference: int = 0) -> str:
    """A tensor's name, with its slot and inference unless they are 0."""
    parts = [name or "(unnamed)"]
    if slot:
        parts.append(f"slot {slot}")
    if inference:
        parts.append(f"inference {inference}")
    return ", ".join(parts)


def spelled(value: float | str) -> str:
    if isinstance(value, int | str):
        return str(value)
    if math.isfinite(value):
        return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.6g}"
    if math.isnan(value):
        return "NaN"
    return "Inf" if value > 0 else "-Inf"


def acceleration(count: int, fell_back: Sequence[str]) -> str:
    """That `count` layers ran on an accelerator, and which did not."""
    if not fell_back:
        return "Every layer ran on an accelerator."
    share = f"{count:,} of {count + len(fell_back):,} layers"
    return f"{share} ran on an accelerator; {listed(fell_back)} fell back to CpuRef."
