"""Build a network, and see each tensor as it is computed."""

import numpy as np

import armdebug

rng = np.random.default_rng(0)
network = armdebug.Network()
image = network.input("image", (1, 8, 8, 3))
weights = rng.standard_normal((4, 3, 3, 3), np.float32)
features = network.add("Convolution2d", image, weights, stride=(2, 2), name="conv")
features = network.add("Activation", features, function="ReLu", name="relu")
network.output("mean", network.add("Mean", features, axes=(1, 2), name="pool"))


def watch(record):
    print(f"{record.name:<12} {record.shape!s:<14} largest {record.data.max():.3f}")


runtime = armdebug.Runtime(network, backends=["GpuAcc", "CpuRef"], debug=watch)
print(runtime.run({"image": rng.random((1, 8, 8, 3), np.float32)}))
