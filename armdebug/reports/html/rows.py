"""What the page says of each tensor in words and numbers, and which tensors matter most."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import fields

from armdebug.compare.explain.where import WrongShape
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.graph.network import Layer
from armdebug.reports.description import Culprit, Description
from armdebug.reports.html.packing import number
from armdebug.reports.severity import STATUSES, severity, title
from armdebug.reports.terminal import fit
from workloads.tensor import Quantization

_LONGEST, _MOST_INPUTS, _MOST_SCALES = 300, 64, 8


class Rows:
    """A report's rows. The id of each is its place in the report."""

    def __init__(self, report: Description):
        self.report = report
        self.ids = {row: id for id, row in enumerate(report.layers)}
        #: The row that the page opens on.
        self.first = report.culprit.row if report.culprit else min(report.layers, key=_health)
        self.by_interest = sorted(report.layers, key=self._interest)
        self._named: defaultdict[tuple[str, int, int], list[LayerReport]] = defaultdict(list)
        self._wrong = {
            fault.row: fault.pattern.count
            for fault in report.faults
            if not isinstance(fault.pattern, WrongShape)
        }
        self._positions: dict[LayerReport, int] = {}
        counts: Counter[int] = Counter()
        for row in report.layers:
            self._named[row.name, row.slot, row.inference].append(row)
            if self.is_plotted(row):
                counts[row.inference] += 1
                self._positions[row] = counts[row.inference]

    @staticmethod
    def is_plotted(row: LayerReport) -> bool:
        """Weights that are right, and layers that make no tensor, would only thin the plot out."""
        is_idle = row.is_constant or row.status is Status.FUSED
        return not is_idle or row.status is Status.DIFFERENT

    def source(self, reader: LayerReport, name: str, slot: int) -> LayerReport | None:
        """The row of one of `reader`'s inputs. Names repeat, so it is the last one before it."""
        rows = self._named.get((name, slot, reader.inference), [])
        before = bisect_left(rows, self.ids[reader], key=self.ids.__getitem__)
        return rows[before - 1] if before else None

    def most_telling(self, count: int) -> dict[str, object]:
        """What the page's script reads, with at most `count` rows."""
        culprit = self.report.culprit
        return {
            "rows": list(
                map(self._row, sorted(self.by_interest[:count], key=self.ids.__getitem__))
            ),
            "statuses": STATUSES,
            "first": self.ids[self.first],
            "culprit": culprit and self.ids[culprit.row],
            "blame": culprit and _blame(culprit),
            "hasModel": self.report.has_model,
        }

    def _interest(self, row: LayerReport) -> tuple[int, ...]:
        """The first row's inference, then the faults of the others, then those others in turn."""
        is_fault = row.status is Status.DIFFERENT
        stage = 1 if is_fault else 2
        if row.inference == self.first.inference:
            stage = 0
        return row is not self.first, stage, row.inference, STATUSES.index(row.status)

    def _row(self, row: LayerReport) -> dict[str, object]:
        ratio, has_own = severity(row), row.own_error is not None
        is_check = self.report.command == "check"
        return {
            "id": self.ids[row],
            "position": self._positions.get(row),
            "name": _text(title(row)),
            "isConstant": row.is_constant,
            "hasNaN": row.has_nan,
            "slot": row.slot,
            "inference": row.inference,
            "status": row.status,
            "operator": row.operator,
            "note": _text(row.note),
            "output": _pairs(_output(row)),
            "names": _pairs(_other_names(row)),
            "parameters": _pairs(_parameters(row.layer) if row.layer else {}),
            "inputs": self._inputs(row),
            "moreInputs": max(len(row.inputs) - _MOST_INPUTS, 0),
            "numbers": {
                "own": number(ratio if has_own else None),
                "total": number(_total_ratio(row) if self.report.has_model else ratio),
                "ownError": number(row.own_error),
                "totalError": number(row.total_error),
                "tolerance": number(row.tolerance),
                "step": number(_step(row)),
                "size": math.prod(row.shape),
                "mismatches": row.metrics and row.metrics.mismatches,
                "wrong": self._wrong.get(row),
                **(_metrics("own", row.metrics) if is_check and row.metrics else {}),
                **(_metrics("total", row.total) if row.total else {}),
            },
        }

    def _inputs(self, row: LayerReport) -> list[dict[str, object]]:
        roles = _roles(row.layer) if row.layer else []
        inputs: list[dict[str, object]] = []
        for index, (name, slot) in enumerate(row.inputs[:_MOST_INPUTS]):
            source = self.source(row, name, slot)
            role, info = roles[index] if index < len(roles) else ("input", "")
            link = source and self.ids[source]
            inputs.append(
                {"id": link, "name": _text(name), "slot": slot, "role": role, "info": info}
            )
        return inputs


def _blame(culprit: Culprit) -> str:
    """Past a gap, the row that shows the fault may not be the one that made it."""
    if not culprit.certain:
        return "suspect"
    return "seen here" if culprit.has_gap else "culprit"


def _health(row: LayerReport) -> tuple[bool, float]:
    """Least for the first fault, or if there is none, for the largest error."""
    is_right = row.status is not Status.DIFFERENT
    ratio = severity(row)
    return is_right, (1 if ratio is None else -ratio) if is_right else 0


def _text(value: object) -> str:
    return fit(str(value), _LONGEST)


def _total_ratio(row: LayerReport) -> float | None:
    """NaN and Inf have no size, and must not pass for no error."""
    total = row.total
    is_broken = row.has_nan or (total and (total.nan_mismatches or total.inf_mismatches))
    return math.inf if is_broken else row.total_ratio


def _step(row: LayerReport) -> float | None:
    return max(row.info.quantization.scales) if row.info and row.info.quantization else None


def _metrics(kind: str, metrics: Metrics) -> dict[str, object]:
    return {
        f"{kind}Unequal": metrics.mismatches,
        f"{kind}NonFinite": metrics.nan_mismatches + metrics.inf_mismatches,
        f"{kind}Sqnr": number(metrics.sqnr),
        f"{kind}Cosine": number(metrics.cosine),
    }


def _pairs(facts: dict[str, object]) -> list[tuple[str, str]]:
    return [(label, _text(value)) for label, value in facts.items() if value is not None]


def _output(row: LayerReport) -> dict[str, object]:
    quantization = row.info and row.info.quantization
    return {
        "type": row.info and row.info.dtype,
        "shape": list(row.shape),
        "quantization": quantization and _quantization(quantization),
    }


def _other_names(row: LayerReport) -> dict[str, object]:
    in_model = row.tensor and row.tensor.tensor and row.tensor.tensor[1]
    in_full = row.name if row.name != title(row) else None
    return {"the layer": in_full, "in the model": in_model, "in the dump": row.dumped_as}


def _quantization(quantization: Quantization) -> str:
    if quantization.axis is None:
        return str(quantization)
    scales = ", ".join(f"{scale:g}" for scale in quantization.scales[:_MOST_SCALES])
    if len(quantization.scales) > _MOST_SCALES:
        scales += ", ..."
    return f"{quantization}: {scales}"


def _parameters(layer: Layer) -> dict[str, object]:
    return {field.name: getattr(layer.descriptor, field.name) for field in fields(layer.descriptor)}


def _roles(layer: Layer) -> list[tuple[str, str]]:
    """What each input that is there is called by the operator, and its type."""
    names = layer.operator.input_names(len(layer.inputs))
    return [(name, str(slot.info)) for name, slot in zip(names, layer.inputs, strict=True) if slot]
