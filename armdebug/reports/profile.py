"""A profile as Arm NN's JSON, as a trace for Perfetto, and as a table of the slowest layers."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import count
from statistics import median
from typing import Any

from armdebug.graph.network import Layer
from armdebug.reports.terminal import table
from workloads.profiling import Event

_SLOWEST = 8


def profile_json(root: Event, layers: Sequence[Layer] = (), *, times: bool = True) -> str:
    """Each measurement holds one value per inference. `layers` are described before them."""
    numbers = count(1)
    guids = {event.layer: event.guid for event in _executions(root)}
    body = {
        f"layer_details_#{next(numbers)}": _details(layer, guids[layer.name])
        for layer in layers
        if layer.name in guids
    }
    phases: defaultdict[str, list[Event]] = defaultdict(list)
    for phase in root.children if times else ():
        phases[phase.name].append(phase)
    body.update(_entry(repeats, numbers) for repeats in phases.values())
    return json.dumps({root.name: body}, indent="\t", default=str)


def _entry(repeats: list[Event], numbers: Iterator[int]) -> tuple[str, dict[str, Any]]:
    """The key and object for the passes through one scope."""
    first, number = repeats[0], next(numbers)
    entry: dict[str, Any] = {} if first.guid is None else {"GUID": str(first.guid)}
    entry["type"] = "Event"
    entry[f"Wall clock time_#{number}"] = _measurement([event.duration for event in repeats])
    for index, launches in enumerate(zip(*(event.kernels for event in repeats), strict=False)):
        key = f"OpenClKernelTimer/{index}: {launches[0].label}_#{number}"
        entry[key] = _measurement([launch.duration() for launch in launches])
    children: defaultdict[object, list[Event]] = defaultdict(list)
    for event in repeats:
        seen = Counter[str]()
        for child in event.children:
            seen[child.name] += 1
            children[child.name, seen[child.name]].append(child)
    entry.update(_entry(same, numbers) for same in children.values())
    return f"{first.name}_#{number}", entry


def _measurement(microseconds: list[float]) -> dict[str, Any]:
    return {"type": "Measurement", "raw": [round(t, 6) for t in microseconds], "unit": "us"}


def _details(layer: Layer, guid: int | None) -> dict[str, Any]:
    tensors = {
        f"{side} {index}": {
            "Shape": f"[{','.join(map(str, info.shape))}]",
            "DataType": info.dtype.armnn_name,
            "Num Dims": str(info.rank),
        }
        for side, infos in (("Input", layer.input_infos), ("Output", layer.output_infos))
        for index, info in enumerate(infos)
        if info
    }
    fields = {name: str(value) for name, value in asdict(layer.descriptor).items()}
    return {"Name": layer.name, "GUID": str(guid), **tensors, **fields}


def trace_json(root: Event) -> str:
    """Chrome's trace format. Kernels lie on a second track, in order, none before its launch."""
    events = list(root.walk())
    origin, device_time = events[0].start, 0.0
    trace: list[dict[str, Any]] = [
        {"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": name}}
        for track, name in ((1, "host"), (2, "OpenCL device"))
    ]

    def add(name: str, event: Event, track: int, start: float, duration: float) -> None:
        place = {"ph": "X", "pid": 1, "tid": track, "ts": start - origin, "dur": duration}
        trace.append({"name": name, "args": {"scope": event.name, "layer": event.layer}, **place})

    for event in events:
        add(event.layer or event.name, event, 1, event.start, event.duration)
        for kernel in event.kernels:
            start, duration = max(device_time, event.start), kernel.duration()
            add(kernel.label, event, 2, start, duration)
            device_time = start + duration
    return json.dumps({"traceEvents": trace})


def slowest_layers(root: Event) -> list[str]:
    """The lines of a table. A layer's time is its median: on the device, if it ran there."""
    times: defaultdict[tuple[str | None, str, int | None], list[float]] = defaultdict(list)
    for event in _executions(root):
        on_device = sum(kernel.duration() for kernel in event.kernels)
        kind = event.name.removesuffix("Workload_Execute")
        times[event.layer, kind, event.guid].append(on_device or event.duration)
    typical: defaultdict[tuple[str | None, str, int | None], float] = defaultdict(float)
    for key, passes in times.items():
        typical[("all Debug layers", key[1], None) if key[1] == "RefDebug" else key] += median(
            passes
        )
    total = sum(typical.values())
    slowest = sorted(typical.items(), key=lambda item: -item[1])[:_SLOWEST]
    rows = [
        (str(name), kind, f"{t / 1000:.3f}", f"{t / total:.0%}") for (name, kind, _), t in slowest
    ]
    return table(("slowest layers", "workload", "ms", "share"), rows, "<<>>")


def _executions(root: Event) -> Iterator[Event]:
    return (event for event in root.walk() if event.name.endswith("_Execute"))
