"""Random corruptions of random layers. No cause is true of any, so `check` must name none."""

import numpy as np

import armdebug
from armdebug import Network, Quantization
from tests.compare.device import simulate, tampered
from tests.compare.faults import real, store

SAME = ((1, 1), (1, 1))


def random_layer(rng):
    """A network of one layer named "layer", and its inputs."""
    dtype = rng.choice(["float32", "int8", "uint8"])
    shape = (1, *rng.integers(1, rng.choice([4, 12]), 2), rng.choice([1, 2, 3, 4, 8, 13]))
    channels, network = shape[-1], Network()

    def drawn(*shape):
        if dtype == "float32":
            return rng.normal(rng.choice([0, 1]), 1, shape).astype(dtype), None
        limits = np.iinfo(dtype)
        q = Quantization(10 ** rng.uniform(-2.3, -1.5), limits.min + rng.integers(90, 160))
        return rng.integers(limits.min, limits.max + 1, shape, dtype), q

    layers = [
        ("Convolution2d", [(5, 3, 3, channels)], {"padding": SAME}),
        ("DepthwiseConvolution2d", [(1, 3, 3, channels)], {"padding": SAME}),
        ("FullyConnected", [(6, channels)], {}),
        ("Addition", [shape], {}),
        ("Multiplication", [(channels,)], {}),
        ("Activation", [], {"function": str(rng.choice(["ReLu", "TanH", "HardSwish"]))}),
        ("Softmax", [], {}),
        ("Mean", [], {"axes": (1, 2)}),
        ("ReduceMax", [], {"axes": (3,)}),
        ("Pooling2d", [], {"size": (3, 3), "padding": SAME, "algorithm": "Average"}),
        ("Pad", [], {"padding": ((0, 0), *SAME, (0, 0))}),
        ("Resize", [], {"sizes": (5, 6), "method": "Bilinear"}),
        ("Concat", [shape], {"axis": 3}),
    ]
    operator, others, options = layers[rng.integers(len(layers))]
    x, q = drawn(*shape)
    sources = [network.input("x", shape, dtype, q)]
    sources += [network.constant(*drawn(*other)) for other in others]
    if q and others:
        options["quantization"] = Quantization(q.scales[0] * rng.uniform(1, 6), q.offsets[0])
    network.output("y", network.add(operator, *sources, name="layer", **options))
    return network, [x]


def _places(rng, shape):
    """All elements, a few, or a run of them along an axis."""
    mask, kind = np.zeros(shape, bool), rng.integers(4)
    if kind == 0:
        mask[...] = True
    elif kind == 1:
        mask.flat[rng.integers(mask.size, size=rng.integers(1, 6))] = True
    elif kind == 2:
        mask = rng.random(shape) < rng.uniform(0.05, 0.9)
    else:
        view = np.moveaxis(mask, rng.integers(len(shape)), 0)
        start = rng.integers(len(view))
        view[start : start + rng.integers(1, 4)] = True
    return mask


def corruption(rng, info):
    """A stand-in for the layer's kernel."""

    def corrupt(stored):
        y = real(stored, info)
        spread = y.std() or 1.0
        unit = 2 * info.quantization.scales[0] if info.quantization else spread / 100
        noises = (
            y + rng.normal(0, unit * 10 ** rng.uniform(0, 1.7), y.shape),
            y * rng.uniform(0.5, 1.5, y.shape),
            rng.normal(y.mean(), spread, y.shape),
            rng.choice(y.ravel(), y.shape),
            y + (unit * rng.choice([-1, 1], y.shape) if info.quantization else np.nan),
        )
        return store(np.where(_places(rng, y.shape), noises[rng.integers(5)], y), info)

    return tampered(corrupt)


def corrupted(seed):
    """The fault that `check` finds in one corrupted layer, or None if it passes as rounding."""
    rng = np.random.default_rng(seed)
    network, inputs = random_layer(rng)
    fault = corruption(rng, network.layers[-1].outputs[0].info)
    return armdebug.check(network, simulate(network, inputs, faults={"layer": fault})).culprit
