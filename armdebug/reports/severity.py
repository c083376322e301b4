"""How bad a row is, on one scale for all layers: 1 is the tolerance."""

import math

from armdebug.compare.report import LayerReport, Status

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
