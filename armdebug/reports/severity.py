"""What a row is called, and how bad it is, on one scale for all layers: 1 is the tolerance."""

import math

from armdebug.compare.report import LayerReport, Status
from armdebug.reports.terminal import fit

#: Converters join the names of many tensors into that of one constant.
_LONGEST_CONSTANT = 40
#: The worst first.
STATUSES = (
    Status.DIFFERENT,
    Status.INCONCLUSIVE,
    Status.INHERITED,
    Status.ROUNDING,
    Status.MISSING,
    Status.IDENTICAL,
    Status.FUSED,
)


def title(row: LayerReport) -> str:
    """The one name that a row goes by. A fused layer has its base's first, as a culprit does."""
    if row.is_constant:
        return fit(row.name, _LONGEST_CONSTANT)
    return f"{row.base} + {row.name.removeprefix(f'{row.base}:')}" if row.base else row.name


def severity(row: LayerReport) -> float | None:
    """The row's own error, or with no model its total error, over its tolerance.

    It is infinite for a fault that has no size, such as NaN or a wrong shape.
    """
    if not row.status.is_compared:
        return None
    ratio = (row.total_ratio if row.own_error is None else row.own_ratio) or 0.0
    if row.status is not Status.DIFFERENT:
        return ratio
    is_broken = row.metrics and (row.metrics.nan_mismatches or row.metrics.inf_mismatches)
    return ratio if ratio > 0 and not is_broken else math.inf
