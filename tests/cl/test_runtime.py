"""Whole networks on GpuAcc: what reaches a sink, and what they hold and queue."""

import gc
import re
import tracemalloc

import numpy as np
import pytest

import armdebug
from workloads import Profiler
from workloads.cl import pinned
from workloads.cl.device import Memory, open_device


def chain(layers, batch=1):
    """Each layer adds 1."""
    network = armdebug.Network()
    x, one = network.input("x", (batch, 64)), network.constant(np.float32([1]))
    for n in range(layers):
        x = network.add("Addition", x, one, name=f"add{n}")
    network.output("y", x)
    return network


def device_bytes():
    gc.collect()
    return sum(item.buffer.size for item in gc.get_objects() if type(item) is Memory)


@pytest.mark.parametrize("limit", [1 << 18, 1 << 28])
def test_kept_records_outlive_the_reuse_of_their_memory(limit, monkeypatch):
    monkeypatch.setattr(pinned, "_LIMIT", limit)
    monkeypatch.setattr(open_device(), "pinned", pinned.PinnedPool(open_device().context))
    kept = []
    runtime = armdebug.Runtime(
        chain(6), ["GpuAcc"], lambda record: kept.append(record.data[0, 3:]), layers="add*"
    )
    for start in (0, 6, 12):
        runtime.run(np.full((1, 64), start, np.float32))
    assert [set(view.tolist()) for view in kept] == [{n} for n in range(1, 19)]
    assert not any(view.flags.writeable for view in kept)


def test_idle_pinned_memory_gives_way_to_other_sizes(monkeypatch):
    monkeypatch.setattr(pinned, "_LIMIT", 1 << 20)
    pool = pinned.PinnedPool(open_device().context)
    assert [piece.flags.owndata for piece in map(pool.take, [1 << 18] * 5)] == [False] * 5
    held = [pool.take(1 << 18) for _ in range(5)]
    assert [piece.flags.owndata for piece in held] == [False] * 4 + [True]
    held.clear()
    assert not pool.take(100).flags.owndata
    assert pool.size <= 1 << 20


def test_tensors_before_a_failing_layer_reach_the_sink():
    network, names = chain(3), []
    index = network.input("index", (1,), "int32")
    network.output("z", network.add("Gather", network.outputs["y"], index, name="gather"))
    runtime = armdebug.Runtime(network, ["GpuAcc"], lambda record: names.append(record.name))
    with pytest.raises(armdebug.Error, match="gather"):
        runtime.run([np.zeros((1, 64), np.float32), np.int32([5])])
    assert [name for name in names if name.startswith("add")] == ["add0", "add1", "add2"]


def test_a_thousand_inferences_leak_nothing():
    runtime = armdebug.Runtime(chain(3), ["GpuAcc"], lambda record: record.data)
    x = np.zeros((1, 64), np.float32)

    def held_after(inferences):
        for _ in range(inferences):
            runtime.run(x)
        return device_bytes(), tracemalloc.get_traced_memory()[0], open_device().pinned.size

    tracemalloc.start()
    try:
        before, after = held_after(50), held_after(1000)
    finally:
        tracemalloc.stop()
    assert after[0] == before[0]
    assert after[1] - before[1] < 8 * 1000  # less than one pointer for each inference
    assert after[2] - before[2] <= 4 << 16  # no more pieces than there are tensors in flight


def test_a_runtime_gives_its_memory_back():
    before = device_bytes()
    armdebug.Runtime(chain(3), ["GpuAcc"]).run(np.zeros((1, 64), np.float32))
    assert device_bytes() == before


def cost(layers, batch):
    """Device memory, and work-items queued."""
    before = device_bytes()
    runtime = armdebug.Runtime(chain(layers, batch), ["GpuAcc"])
    with Profiler() as profiler:
        assert runtime.run(np.zeros((batch, 64), np.float32))["y"].min() == layers
    labels = [kernel.label for event in profiler.root.walk() for kernel in event.kernels]
    return np.array([device_bytes() - before, sum(int(re.findall(r"\d+", x)[0]) for x in labels)])


def test_cost_grows_no_faster_than_the_job():
    base = cost(48, 128)
    assert all(cost(48, 1280) <= 10 * base)
    assert all(cost(480, 128) <= [1, 10] * base)
