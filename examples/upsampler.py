"""Write a network of 61 layers and an input, which LiteRT's GPU accelerator gets wrong.

python examples/upsampler.py
armdebug check -m upsampler.tflite -d image.npy -T litert-gpu
"""

from pathlib import Path

import numpy as np

from armdebug.formats.tflite.builder import ModelBuilder

RELU = 1
model, random = ModelBuilder(), np.random.default_rng(0)


def weights(*shape):
    return model.constant(np.float32(random.normal(0, 0.08, shape)))


def layer(kind, inputs, size, options, **fields):
    return model.operator(kind, inputs, [model.tensor((1, size, size, 8))], options, **fields)


def conv(x, size, **fields):
    inputs = [x, weights(8, 3, 3, 8), weights(8)]
    return layer("CONV_2D", inputs, size, "Conv2DOptions", strideH=1, strideW=1, **fields)


def residual_blocks(x, size):
    for _ in range(10):
        inner = conv(conv(x, size, fusedActivationFunction=RELU), size)
        x = layer("ADD", [x, inner], size, "AddOptions")
    return x


x = residual_blocks(model.input((1, 16, 16, 8), name="image"), 16)
inputs = [model.constant(np.int32([1, 32, 32, 8])), weights(8, 3, 3, 8), x, weights(8)]
fields = {"strideH": 2, "strideW": 2, "fusedActivationFunction": RELU}
residual_blocks(layer("TRANSPOSE_CONV", inputs, 32, "TransposeConvOptions", **fields), 32)

model.save(Path("upsampler.tflite"))
np.save("image.npy", np.float32(random.normal(size=(1, 16, 16, 8))))
