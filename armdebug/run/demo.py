"""A fault planted in a small network, for `armdebug demo` to find."""

from pathlib import Path
from typing import Any

import numpy as np

from armdebug.graph.network import Network, Slot
from armdebug.run.runtime import Runtime
from workloads.tensor import Quantization

FAULT = "a device that ignores the dilation of layer 'depthwise_2'"

_STEP, _WEIGHT_STEP, _CHANNELS = 0.03, 0.002, 16


def small_network(*, faulty: bool = False) -> Network:
    """An int8 image classifier in the manner of MobileNet, with seeded random weights."""
    rng, network = np.random.default_rng(7), Network()

    def weighted(operator: str, name: str, x: Slot, shape: tuple[int, ...], **fields: Any) -> Slot:
        channels = shape[-1] if operator.startswith("Depthwise") else shape[0]
        spread = 1.4 / _WEIGHT_STEP / np.sqrt(np.prod(shape) / channels)
        weights = rng.normal(0, spread, shape).clip(-127, 127).astype(np.int8)
        bias = rng.integers(-2000, 4000, channels, np.int32)
        constants = (
            network.constant(weights, Quantization(_WEIGHT_STEP), name=f"{name}/weights"),
            network.constant(bias, Quantization(_STEP * _WEIGHT_STEP), name=f"{name}/bias"),
        )
        return network.add(operator, x, *constants, name=name, **fields)

    def relu(x: Slot) -> Slot:
        return network.add("Activation", x, name=f"{x.layer.name}/relu")

    x = network.input("image", (1, 48, 48, 3), "int8", Quantization(_STEP))
    x = relu(weighted("Convolution2d", "stem", x, (_CHANNELS, 2, 2, 3), stride=(2, 2)))
    for block, dilation in enumerate((1, 2, 1), 1):
        reach = (1, 1) if faulty else (dilation, dilation)
        window = {"dilation": reach, "padding": (reach, reach)}
        shape = 1, 3, 3, _CHANNELS
        y = relu(weighted("DepthwiseConvolution2d", f"depthwise_{block}", x, shape, **window))
        y = weighted("Convolution2d", f"pointwise_{block}", y, (_CHANNELS, 1, 1, _CHANNELS))
        x = network.add("Addition", x, y, name=f"add_{block}")
    x = network.add("Mean", x, axes=(1, 2), name="pool")
    x = weighted("FullyConnected", "classify", x, (10, _CHANNELS))
    scores = network.add("Softmax", x, name="softmax", quantization=Quantization(1 / 256, -128))
    network.output("scores", scores)
    return network


def dump_both_runs(folder: Path) -> tuple[Path, Path]:
    """Run the network as it is and with the fault, on one image. Return the two dumps."""
    rows, columns, channels = np.indices((48, 48, 3))
    image = 60 * np.sin(rows / 4 + channels) * np.cos(columns / 5) + 40 * (rows > columns)
    dumps = folder / "reference", folder / "device"
    for dump, faulty in zip(dumps, (False, True), strict=True):
        Runtime(small_network(faulty=faulty), debug=dump).run([image[None].astype(np.int8)])
    return dumps
