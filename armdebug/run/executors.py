"""What runs a model for `run`: our own backends, a golden run in this process, or a target."""

import logging
from collections.abc import Sequence
from typing import Any

from armdebug.graph.network import Network
from armdebug.runtimes.executor import DebugTarget, Executor
from armdebug.runtimes.target import Target
from workloads.tensor import Array

log = logging.getLogger(__name__)

#: ExecuteNetwork's values of `-T`, for which our own backends stand in.
OURS = ("parser", "delegate", "opaquedelegate")
_GOLDEN = ("tflite", "onnxruntime")
_ONLY_ON_DEVICES = ("CpuAcc", "GpuFsa", "EthosNAcc", "TosaRef")
_ARMNN_BACKENDS = {"CpuRef", "GpuAcc", *_ONLY_ON_DEVICES}


class Repeated(Sequence[Sequence[Array]]):
    """The inputs of `count` inferences, which go round `sets` as in ExecuteNetwork."""

    def __init__(self, sets: Sequence[Sequence[Array]], count: int):
        self._sets, self._numbers = sets, range(count)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, inference: Any) -> Any:
        return self._sets[self._numbers[inference] % len(self._sets)]


def run_target(
    runtime: str | None = None, backends: str | Sequence[str] = (), **others: Any
) -> Target:
    """A `Target`, which for `run` may name our own backends. It says what it passes over."""
    is_here = not (others.get("on") or others.get("via"))
    target = Target(runtime or (OURS[0] if is_here else None), backends, **others)
    if not is_here:
        return target
    if target.runtime in OURS:
        if missing := [backend for backend in target.backends if backend in _ONLY_ON_DEVICES]:
            log.warning("%s exists only on devices: CpuRef stands in", " and ".join(missing))
        backends = list(dict.fromkeys("CpuRef" if b in missing else b for b in target.backends))
        return Target(target.runtime, backends or ["CpuRef"], **others)
    if target.runtime in _GOLDEN and _ARMNN_BACKENDS.issuperset(target.backends):
        if target.backends or target.fp16:
            log.warning("-T %s ignores -c and --fp16-turbo-mode", target.runtime)
        return Target(target.runtime)
    return target


def is_ours(target: Target) -> bool:
    return target.runtime in OURS and not (target.on or target.via)


def _is_golden(target: Target, runtime: str) -> bool:
    return target.flags() == ["-T", runtime]


def open_executor(
    network: Network,
    target: Target,
    inputs: Sequence[Sequence[Array]],
    debug: DebugTarget | None = None,
    **options: Any,
) -> Executor:
    """An executor whose `run` must be given `inputs` in turn. `options` are those of `Executor`."""
    options["inferences"] = len(inputs)
    if is_ours(target):
        from armdebug.run.runtime import Runtime

        return Runtime(network, target.backends, debug, fp16=target.fp16, **options)
    if _is_golden(target, "tflite"):
        from armdebug.runtimes.litert import LiteRtRunner

        return LiteRtRunner(network, debug, **options)
    if _is_golden(target, "onnxruntime"):
        from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner

        return OnnxRuntimeRunner(network, debug, **options)
    from armdebug.runtimes.playback import Playback

    return Playback(network, target, inputs, debug, **options)
