"""Putting a comparison's outcome into a report, with its headline and advice."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from armdebug.compare.report import Culprit, LayerReport, Report, Status, Verdict
from workloads.errors import Error

if TYPE_CHECKING:
    from armdebug.graph.network import Network

_MOST_REMARKS = 50
_ASK_FOR_MODEL = "Give the model with -m, to tell a fault from rounding that has built up."


class NothingComparedError(Error):
    """Comparing nothing is never a pass."""


def listed(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [name or '""' for name in dict.fromkeys(names)]
    if len(shown) > most:
        shown[most - 1 :] = [f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def compose(
    command: str,
    sources: tuple[str, str],
    rows: list[LayerReport],
    outcome: tuple[Verdict, Culprit | None],
    problems: Iterable[str],
    warnings: Iterable[str],
    network: "Network | None" = None,
    detail: str = "",
) -> Report:
    """`detail` is a phrase on the inputs that differ, the side at fault or the first difference."""
    (verdict, culprit), lost = outcome, _capped(problems)
    compared = sum(row.status is not Status.MISSING for row in rows)
    count = f"{compared:,} of {len(rows):,} tensor{'s' * (len(rows) != 1)} compared"
    is_clean = verdict in (Verdict.IDENTICAL, Verdict.ROUNDING)
    if is_clean and lost:
        finding = "Incomplete: no difference beyond rounding in what could be read"
    else:
        finding = _finding(command, verdict, culprit, detail)
    return Report(
        command=command,
        verdict=verdict,
        culprit=culprit,
        layers=rows,
        headline=f"{finding} ({count}).",
        advice=_advice(command, verdict, culprit, bool(lost)),
        warnings=lost + _capped(warnings),
        problems=lost,
        sources=sources,
        network=network,
    )


def has_gap(culprit: Culprit) -> bool:
    """Whether the span holds more than the layers of one operator."""
    layer, tensor = culprit.row.layer, culprit.row.tensor
    own = {x.name for x in (layer, tensor and tensor.layer) if x}
    return not own.issuperset(culprit.span)


def _capped(sentences: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(sentences))
    rest = len(distinct) - _MOST_REMARKS
    return distinct[:_MOST_REMARKS] + [f"And {rest:,} more like these."] * (rest > 0)


def _finding(command: str, verdict: Verdict, culprit: Culprit | None, detail: str) -> str:
    if verdict is Verdict.INPUTS_DIFFER:
        return f"The inputs differ{detail}: no layer is to blame"
    if culprit is None:
        if verdict is Verdict.ROUNDING:
            return f"Rounding only{detail}"
        return "Identical to the replay" if command == "check" else "Identical"
    name = culprit.name or (culprit.row.layer and culprit.row.layer.operator.name) or '""'
    place = name + f", slot {culprit.slot}" * bool(culprit.slot)
    place += f", inference {culprit.inference}" * bool(culprit.inference)
    if not culprit.certain:
        if detail in (culprit.name, culprit.row.name):
            return f"Different: the first difference, and the suspect, is {place}"
        return f"Different: the first difference is in {detail}, and the suspect is {place}"
    if verdict is Verdict.NON_FINITE:
        return f"Non-finite: {place} makes NaN or Inf{detail}"
    if has_gap(culprit) and culprit.cause is None:
        return f"Different: the fault is in {place} or the gap before it{detail}"
    return f"Different: {place} is at fault{detail}"


def _advice(command: str, verdict: Verdict, culprit: Culprit | None, is_lost: bool) -> str | None:
    if verdict is Verdict.INPUTS_DIFFER:
        return "Run both on the same inputs: `armdebug run -d DUMP` takes those of a dump."
    if culprit is None:
        return "Capture the dump again, whole: nothing can pass without it." if is_lost else None
    if culprit.row.tensor is None:
        return _ASK_FOR_MODEL
    if not culprit.certain:
        return "A dump lacks its input, which may be what differs: use `armdebug check -d` on it."
    if has_gap(culprit):
        return "The dump has a gap here: dump every layer of the span to narrow it to one."
    if culprit.cause and culprit.cause.endswith("the kernel is right."):
        return "Look at where that input comes from: the model or its data needs a guard."
    if culprit.cause and culprit.cause.endswith("layer in float32."):
        return "Run without --fp16-turbo-mode, or rescale the values that reach this layer."
    if culprit.read_evidence is None:
        return "Check that the device loads this very model file."
    flag = "--repro DIR" if command == "check" else "`armdebug check --repro DIR`"
    return f"Send the vendor what {flag} writes, or run this layer on another backend."
