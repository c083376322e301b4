"""Seeded networks of the layers that Arm NN's optimizer likes to fuse, fold, move and drop."""

import math

import numpy as np

from tests.support.tflite import RELU, RELU6, SAME, VALID, ModelBuilder


class RandomGraph:
    """Each method adds an operator that reads `x`, and returns its output."""

    def __init__(self, seed, dtype):
        self.rng, self.dtype, self.m = np.random.default_rng(seed), dtype, ModelBuilder()
        self.q = (0.05, 0) if dtype == "int8" else None
        self.shapes = {}

    def save(self, path, length=7):
        """The model's path and its input."""
        x = self.m.input((1, 4, 4, 4), self.dtype, self.q)
        self.shapes[x], values = (1, 4, 4, 4), self.values((1, 4, 4, 4))
        steps = [self.conv, self.pad, self.pool, self.activation, self.binary, self.clamp]
        steps += [self.reshape, self.transpose, self.dense, self.unpack, self.reduce]
        for _ in range(length):
            x = self.choice(*steps)(x)
        return self.m.save(path, [self.add("NEG", [x], self.shapes[x])]), [values]

    def choice(self, *options):
        return options[self.rng.integers(len(options))]

    def values(self, shape, size=1.0):
        values = self.rng.normal(0, size, shape)
        return np.int8(np.clip(values / 0.05, -127, 127)) if self.q else np.float32(values)

    def constant(self, shape, size=1.0):
        return self.m.constant(self.values(shape, size), self.q)

    def integers(self, values):
        return self.m.constant(np.int32(values))

    def weights(self, *shape):
        zeros = np.zeros(shape[0], np.int32 if self.q else np.float32)
        return self.constant(shape, 0.3), self.m.constant(zeros + 1, self.q and (0.0025, 0))

    def add(self, kind, inputs, shape, options=None, **fields):
        y = self.m.operator(
            kind, inputs, [self.m.tensor(shape, self.dtype, self.q)], options, **fields
        )
        self.shapes[y] = tuple(shape)
        return y

    def fused(self):
        return {"fusedActivationFunction": self.choice(0, RELU, RELU6)}

    def image(self, x):
        shape = self.shapes[x]
        return x if len(shape) == 4 else self.reshape(x, (1, 1, math.prod(shape[:-1]), shape[-1]))

    def conv(self, x):
        *sizes, depth = self.shapes[x := self.image(x)]
        padding = VALID if min(sizes[1:]) > 2 else SAME
        shape = (sizes[0], *(size - 2 if padding == VALID else size for size in sizes[1:]), 4)
        fields = {"strideH": 1, "strideW": 1, "padding": padding, **self.fused()}
        return self.add(
            "CONV_2D", [x, *self.weights(4, 3, 3, depth)], shape, "Conv2DOptions", **fields
        )

    def pad(self, x):
        n, h, w, c = self.shapes[x := self.image(x)]
        padding = self.integers([[0, 0], [1, 1], [1, 1], [0, 0]])
        return self.choice(self.conv, self.pool)(
            self.add("PAD", [x, padding], (n, h + 2, w + 2, c))
        )

    def pool(self, x):
        x, kind = self.image(x), self.choice("AVERAGE_POOL_2D", "MAX_POOL_2D")
        fields = {"strideH": 1, "strideW": 1, "filterHeight": 3, "filterWidth": 3, "padding": SAME}
        return self.add(kind, [x], self.shapes[x], "Pool2DOptions", **fields, **self.fused())

    def activation(self, x):
        return self.add(self.choice("RELU", "RELU6", "HARD_SWISH"), [x], self.shapes[x])

    def binary(self, x):
        shape, kind = self.shapes[x], self.choice("ADD", "SUB", "MUL")
        earlier = [y for y in self.shapes if self.shapes[y] == shape]
        other = self.choice(self.choice(*earlier), None)
        other = self.constant(shape[-1:]) if other is None else other
        return self.add(kind, [x, other], shape, f"{kind.title()}Options", **self.fused())

    def clamp(self, x):
        for kind, bound in (("MAXIMUM", -1), ("MINIMUM", 1)):
            value = self.m.constant(np.array([20 * bound if self.q else bound], self.dtype), self.q)
            x = self.add(kind, [x, value], self.shapes[x], "MaximumMinimumOptions")
        return x

    def reshape(self, x, shape=None):
        size = math.prod(self.shapes[x])
        shape = shape or self.choice((1, size), (size, 1), (1, *self.shapes[x][::-1])[-4:])
        return self.add("RESHAPE", [x], shape, "ReshapeOptions", newShape=list(shape))

    def transpose(self, x):
        axes = self.rng.permutation(len(self.shapes[x]))
        return self.add("TRANSPOSE", [x, self.integers(axes)], [self.shapes[x][n] for n in axes])

    def dense(self, x):
        *rows, depth = self.shapes[x]
        keeps = self.choice(True, False)
        shape, inputs = (*rows, 4) if keeps else (math.prod(rows), 4), [x, *self.weights(4, depth)]
        options = "FullyConnectedOptions"
        return self.add(
            "FULLY_CONNECTED", inputs, shape, options, keepNumDims=keeps, **self.fused()
        )

    def unpack(self, x):
        *shape, count = self.shapes[x := self.image(x)]
        if not 1 < count < 7:
            return x
        parts = [self.m.tensor(shape, self.dtype, self.q) for _ in range(count)]
        self.m.operator("UNPACK", [x], parts, "UnpackOptions", num=count, axis=3)
        return self.add("SUB", [parts[0], parts[-1]], shape, "SubOptions")

    def reduce(self, x):
        n, _, _, c = self.shapes[x := self.image(x)]
        kind, axes = self.choice("MEAN", "REDUCE_MAX"), self.integers([1, 2])
        return self.add(kind, [x, axes], (n, 1, 1, c), "ReducerOptions", keepDims=True)
