"""What is worth saying beside the verdict: amplified rounding, float16's range, what is absent."""

from collections.abc import Sequence
from dataclasses import dataclass

from armdebug.compare.align.capture import Capture
from armdebug.compare.explain.where import locate_non_finite, spelled
from armdebug.compare.replay.judgement import peak
from armdebug.compare.replay.precision import FLOAT16_MAX, is_finite
from armdebug.compare.report import LayerReport, Metrics, Status
from armdebug.compare.walk.inference import UNCHECKED, Reading, Walk
from armdebug.compare.wording import NothingComparedError, listed
from armdebug.graph.network import CONSTANT, INPUT, Slot
from armdebug.runtimes.armnn import names
from workloads.tensor import DataType

#: A layer amplifies if its error is this many times its inputs', and large enough to matter.
_GAIN, _STEPS, _SHARE = 8, 8, 0.01
_MOST_NAMES = 200


@dataclass(frozen=True)
class _Error:
    """The total error that a tensor passes on, and the layer where most of it began."""

    origin: str
    metrics: Metrics


class Spread:
    """Follows total errors along the network, to find the layer that amplifies them most."""

    def __init__(self) -> None:
        self._errors: dict[Slot, _Error] = {}
        self._gain, self._remark = float(_GAIN), ""

    def enter(self, sources: Sequence[Slot], outputs: Sequence[Slot]) -> None:
        if errors := [self._errors[slot] for slot in sources if slot in self._errors]:
            worst = max(errors, key=lambda error: error.metrics.relative_error)
            self._errors |= dict.fromkeys(outputs, worst)

    def reaches(self, slot: Slot) -> bool:
        return slot in self._errors

    def add(self, row: LayerReport, slot: Slot, total: Metrics) -> None:
        inherited = self._errors.pop(slot, None)
        if not total.max_abs_error:
            return
        if inherited is None or 2 * (row.own_error or 0) > total.max_abs_error:
            self._errors[slot] = _Error(row.name, total)
            return
        self._errors[slot], before = _Error(inherited.origin, total), inherited.metrics
        if total.steps and before.steps:
            gain, is_large = total.steps / before.steps, total.steps >= _STEPS
            sizes = f"{before.steps:g} to {total.steps:g} steps"
        else:
            gain = total.relative_error / before.relative_error
            is_large = total.relative_error >= _SHARE
            sizes = f"{before.relative_error:.2%} to {total.relative_error:.2%} of the range"
        if is_large and gain >= self._gain:
            self._gain = gain
            self._remark = (
                f"Rounding in {inherited.origin} is amplified by {row.name}, from {sizes}."
            )

    def end_inference(self) -> None:
        self._errors.clear()

    def remarks(self) -> list[str]:
        return [self._remark] if self._remark else []


class Extremes:
    """Notes the first NaN or Inf that comes from outside, and what float16 could not hold."""

    def __init__(self) -> None:
        self._overflows: dict[str, float] = {}
        self._non_finite: list[str] = []

    def watch(self, reading: Reading) -> None:
        slot, walk, name = reading.ref.slot, reading.ref.walk, reading.ref.slot.layer.name
        known = reading.dumped or walk.values.get(slot)
        if known is None or slot.info.dtype is not DataType.FLOAT32 or reading.ref.is_copy:
            return
        if not walk.capture.is_float16 and (size := peak(known.values)) > FLOAT16_MAX:
            self._overflows[name] = max(size, self._overflows.get(name, 0))
        if slot.layer.operator is INPUT and not (self._non_finite or is_finite(known.values)):
            where, _ = locate_non_finite(known.values, walk.inference)
            self._non_finite.append(f"Input {name} already holds NaN or Inf. {where}")

    def remarks(self) -> list[str]:
        if not self._overflows:
            return self._non_finite
        sizes = [f"{name} ({spelled(size)})" for name, size in self._overflows.items()]
        overflows = f"In float16 these layers would overflow: {listed(sizes, _MOST_NAMES)}."
        return [*self._non_finite, overflows]


def close_walk(walk: Walk) -> None:
    """Say what this inference lacks for no good reason, and what it holds for none."""
    capture, path = walk.capture, walk.capture.dump.path
    during = f" in inference {walk.inference}" if capture.inferences > 1 else ""
    inputs = [slot.layer.name for slot in walk.unexplained if slot.layer.operator is INPUT]
    others = [slot.layer.name for slot in walk.unexplained if slot.layer.operator is not INPUT]
    if inputs:
        capture.problems.append(
            f"{path} lacks the input {listed(inputs)}{during}: check takes it with -d."
        )
    if others:
        capture.problems.append(f"{path} has a gap: it lacks {listed(others)}{during}.")
    strays = [r.name for r in walk.alignment.strays if not names.is_constant(r.name)]
    if unknown := [name for name in strays if names.PARSER.fullmatch(name)]:
        capture.problems.append(f"{path} holds {listed(unknown)}, which the model lacks.")
    if others := [name for name in strays if not names.PARSER.fullmatch(name)]:
        capture.warnings.append(f"Not in the model, and so not compared: {listed(others)}.")
    walk.values.clear()


def close_capture(capture: Capture, rows: Sequence[LayerReport]) -> None:
    """Say what went unchecked, and refuse to pass if that is all."""
    path, provenance, model = (
        capture.dump.path,
        capture.dump.provenance,
        capture.directory.network.model,
    )
    if unchecked := [row.name for row in rows if row.note.startswith(UNCHECKED)]:
        capture.warnings.append(f"Unchecked (--all says why): {listed(unchecked, _MOST_NAMES)}.")
    if capture.is_float16:
        capture.warnings.append(f"{path} ran in float16, so its tolerances are wider.")
    if model and provenance and provenance.model_sha256 not in (None, model.sha256):
        capture.warnings.append(f"{path} was made from another file, {provenance.model_path}.")
    telling = (
        row.status is Status.DIFFERENT or row.layer.operator not in (INPUT, CONSTANT)
        for row in rows
        if row.layer and row.status is not Status.MISSING
    )
    if not any(telling):
        reasons = [*capture.problems, *(row.note for row in rows if row.note.startswith(UNCHECKED))]
        reason = reasons[0] if reasons else "it holds no layer's output"
        raise NothingComparedError(f"no layer of {path} could be compared: {reason}")
