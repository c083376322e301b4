"""Dump a network whose bias was dropped, and let `check` find out from that dump alone."""

import tempfile

import numpy as np

import armdebug


def build(*, with_bias):
    rng = np.random.default_rng(0)
    network = armdebug.Network()
    x = network.input("x", (4, 16))
    for name in ("first", "second", "third"):
        weights = network.constant(rng.standard_normal((16, 16), np.float32), name=f"{name}/w")
        bias = network.constant(rng.standard_normal(16, np.float32), name=f"{name}/b")
        dropped = name == "second" and not with_bias
        x = network.add("FullyConnected", x, weights, None if dropped else bias, name=name)
    network.output("y", x)
    return network


with tempfile.TemporaryDirectory() as folder:
    x = np.random.default_rng(1).random((4, 16), np.float32)
    armdebug.Runtime(build(with_bias=False), debug=folder).run([x])
    report = armdebug.check(build(with_bias=True), folder)

print(report.verdict, "in", report.culprit.name)
print(report.culprit.cause)
