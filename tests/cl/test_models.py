"""Real models on GpuAcc."""

import numpy as np
import pytest

import armdebug
from armdebug.graph.evaluation import run_layer
from tests.cl.agreement import assert_close
from tests.support import shared, shared_model
from tests.support.oracles import random_inputs
from workloads import Tensor, workload_class

MODELS = (
    "ad01_int8",
    "kws_ref_model",
    "mobilenet_v1_0.25_128_quant",
    "mobilenet_v2_1.0_224_quant",
    "pretrainedResnet",
    "pretrainedResnet_quant",
    "split_concat",
    "sub_relu",
    "tf2_mobilenet_v2_1.0_224_ptq",
    "vww_96_float",
)


@pytest.mark.parametrize("model", MODELS)
def test_each_layer_agrees_with_cpuref_on_its_inputs(model):
    network = armdebug.load_network(shared_model(model))
    values = dict(zip(network.inputs.values(), random_inputs(network), strict=True))
    values |= {layer.outputs[0]: layer.data for layer in network.layers if layer.data is not None}
    for layer in (layer for layer in network.layers if layer.inputs):
        expected = run_layer(layer, [slot and values[slot] for slot in layer.inputs])
        values.update(zip(layer.outputs, expected, strict=True))
        inputs = [
            slot
            and Tensor.of(
                values[slot], slot.info.quantization, constant=slot.layer.data is not None
            )
            for slot in layer.inputs
        ]
        outputs = [Tensor(info) for info in layer.output_infos]
        workload_class("GpuAcc", layer.operator)(inputs, outputs, layer.descriptor).execute()
        for output, wanted in zip(outputs, expected, strict=True):
            assert_close(output.data, wanted, output.info)


def test_the_photograph_is_a_military_uniform():
    network = armdebug.load_network(shared_model("mobilenet_v2_1.0_224_quant"))
    photograph = np.load(shared("inputs", "grace_hopper_224.npy"))
    (scores,) = armdebug.Runtime(network, ["GpuAcc"]).run(photograph).values()
    assert scores.argmax() == 653
