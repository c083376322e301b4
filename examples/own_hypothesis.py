"""Teach `check` a fault that it does not know: a kernel that prunes the smallest weights.

As a plug-in, this module would be named in the entry-point group `armdebug.plugins`.
"""

import numpy as np

import armdebug


def pruned(weights):
    return np.where(abs(weights) < 0.25, 0, weights)


@armdebug.register_hypothesis
def small_weights(suspect):
    if "weights" in suspect.names:
        index = suspect.names.index("weights")
        yield suspect.if_inputs("it takes weights below 0.25 as 0", {index: pruned})


def dense(weights):
    network = armdebug.Network()
    x = network.input("x", (4, 16))
    network.output("y", network.add("FullyConnected", x, weights, name="dense"))
    return network


if __name__ == "__main__":
    random = np.random.default_rng(0)
    weights, x = random.normal(size=(8, 16)).astype("f"), random.normal(size=(4, 16)).astype("f")

    # A run with pruned weights stands in for the device.
    records = []
    with armdebug.Runtime(dense(pruned(weights)), debug=records.append) as device:
        device.run([x])

    outputs = [record for record in records if record.name in ("x", "dense")]
    print(armdebug.check(dense(weights), outputs).culprit.cause)
