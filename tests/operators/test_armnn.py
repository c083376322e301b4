"""Where Arm NN 20.08 has an operator, CpuRef prints the same text."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import armdebug
from armdebug.audit.samples import all_cases
from tests.operators.armnn_descriptors import LAYERS
from tests.support import need
from tests.support.oracles import DEBIAN_PYTHON, armnn_dumps, has_armnn, record_lines
from workloads import OPERATORS

SEEDS = {"float32": 8, "quint8": 3, "qint8": 3, "qint16": 2}
FAMILIES = """
    activation conversion convolution elementwise generation indexing matrix movement
    normalization pooling rearrangement reduction resize
"""
PARSED = """
    ADD SUB MUL DIV MAXIMUM MINIMUM EXP NEG RELU RELU6 LOGISTIC TANH LEAKY_RELU HARD_SWISH
    CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED AVERAGE_POOL_2D MAX_POOL_2D
    RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR MEAN SOFTMAX L2_NORMALIZATION QUANTIZE DEQUANTIZE
    RESHAPE SQUEEZE TRANSPOSE CONCATENATION PACK UNPACK SPLIT SPLIT_V SLICE STRIDED_SLICE PAD
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND
"""
#: The inputs that are members of the layer in 20.08.
MEMBERS = {"BatchNormalization": 4, "Convolution2d": 2}


def _per_axis(info):
    return info.quantization and info.quantization.axis is not None


def _resizes_otherwise(layer):
    d = layer.descriptor
    return "half_pixel" in d.coordinates or (d.coordinates == "align_corners" and d.only_picks)


def _normalizes_otherwise(layer):
    d = layer.descriptor
    return layer.input_infos[0].quantization or (d.within_channel and d.layout == "NHWC")


def _pads_otherwise(layer):
    info = layer.output_infos[0]
    return info.rank == 5 or (info.quantization and info.quantization.offsets[0])


def _crops_otherwise(layer):
    sizes = zip(layer.output_infos[0].shape[1:3], layer.descriptor.stride, strict=True)
    return any(size % stride for size, stride in sizes)


#: Where 20.08 or its parser gives other values, or crashes. docs/armnn.md has the reasons.
DIFFERENCES = {
    "BatchNormalization": lambda layer: layer.input_infos[0].rank != 4,
    "InstanceNormalization": lambda layer: len(layer.inputs) > 1,
    "Normalization": _normalizes_otherwise,
    "CONV_2D": lambda layer: layer.descriptor.groups > 1,
    "TRANSPOSE_CONV": _crops_otherwise,
    "RESIZE_BILINEAR": _resizes_otherwise,
    "RESIZE_NEAREST_NEIGHBOR": _resizes_otherwise,
    "FULLY_CONNECTED": lambda layer: _per_axis(layer.input_infos[1]),
    "MEAN": lambda layer: layer.input_infos[0].rank == 5,
    "PACK": lambda layer: layer.input_infos[0].rank == 1,
    "PAD": _pads_otherwise,
    "QUANTIZE": lambda layer: _per_axis(layer.output_infos[0]),
}


def _differs(name, layer):
    return name in DIFFERENCES and DIFFERENCES[name](layer)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """Each with its first computing layer."""
    need(has_armnn(), "Arm NN (python3-pyarmnn)")
    folder = tmp_path_factory.mktemp("samples")
    drawn = [
        case.sample(kind, folder, seed, plain=True)
        for case in all_cases()
        if OPERATORS[case.operator].family in FAMILIES.split()
        for kind in case.kinds
        for seed in range(SEEDS.get(kind, 0))
    ]
    return [
        (sample, next(layer for layer in sample.network.layers if layer.operator.family))
        for sample in drawn
        if all(values.size for values in sample.expected)  # it reads out of bounds on empty ones
    ]


def our_lines(sample):
    records = []
    armdebug.Runtime(sample.network, debug=records.append).run(sample.inputs)
    texts = (armdebug.format_record(r.data, guid=0, name=r.name, slot=r.slot) for r in records)
    return record_lines(b"".join(map(bytes, texts)))


@pytest.fixture(scope="module")
def parsed(samples, tmp_path_factory):
    chosen = [
        (sample, layer)
        for sample, layer in samples
        if layer.node and layer.node.kind in PARSED.split()
        if not _differs(layer.node.kind, layer)
        if all(info.dtype != "int16" for info in (layer.input_infos[0], *layer.output_infos))
    ]
    jobs = [(sample.model, sample.inputs) for sample, _ in chosen]
    logs = armnn_dumps(jobs, tmp_path_factory.mktemp("parsed"))
    return [(*pair, log) for pair, log in zip(chosen, logs, strict=True) if isinstance(log, Path)]


@pytest.mark.parametrize("builtin", PARSED.split())
def test_models_give_the_same_names_and_text(builtin, parsed):
    runs = [(sample, log) for sample, layer, log in parsed if layer.node.kind == builtin]
    assert runs
    for sample, log in runs:
        # Its optimizer renames a Transpose that moves nothing.
        theirs = record_lines(log.read_bytes().replace(b"as_reshape-", b""))
        assert theirs and not set(theirs) - set(our_lines(sample)), sample.model


def _tensor(info, values=None, path=None):
    if path:
        np.save(path, values)
    q = info.quantization
    scale, offset = (q.scales[0], q.offsets[0]) if q else (0.0, 0)
    described = {"shape": info.shape, "dtype": info.dtype, "scale": scale, "offset": offset}
    return {**described, "path": str(path)}


def _job(sample, layer, stem):
    """What `armnn_layers.py` takes, or `None` if the layer has what Arm NN's cannot be given."""
    name, descriptor, describe = LAYERS[layer.operator.name]
    fields, members = describe(layer.descriptor), MEMBERS.get(name, 0)
    infos = [*layer.input_infos, *layer.output_infos]
    if not fields or _differs(name, layer) or layer is not sample.network.layers[-1]:
        return None
    if any(i.dtype == "int64" or _per_axis(i) for i in infos):
        return None
    fed = dict(zip(sample.network.inputs.values(), sample.inputs, strict=True))
    tensors = [
        _tensor(slot.info, fed.get(slot, slot.layer.data), f"{stem}.{index}.npy")
        for index, slot in enumerate(layer.inputs)
    ]
    count = len(tensors) - members
    parts = {"inputs": tensors[:count], "members": tensors[count:], "output": _tensor(infos[-1])}
    return {
        "layer": name,
        "descriptor": descriptor,
        "fields": fields,
        "path": f"{stem}.npy",
        **parts,
    }


@pytest.fixture(scope="module")
def built(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    runs = [
        (sample, layer, job)
        for number, (sample, layer) in enumerate(samples)
        if layer.operator.name in LAYERS and (job := _job(sample, layer, folder / str(number)))
    ]
    (folder / "jobs.json").write_text(json.dumps([job for _, _, job in runs]))
    script = Path(__file__).with_name("armnn_layers.py")
    subprocess.run([DEBIAN_PYTHON, script, folder / "jobs.json"], check=True)
    return [(s, layer, Path(job["path"])) for s, layer, job in runs if Path(job["path"]).exists()]


@pytest.mark.parametrize("operator", LAYERS)
def test_layers_give_the_same_bits(operator, built):
    runs = [run for run in built if run[1].operator.name == operator]
    assert runs
    for sample, layer, path in runs:
        (ours,) = armdebug.Runtime(sample.network).run(sample.inputs).values()
        assert ours.tobytes() == np.load(path).tobytes(), (layer.descriptor, layer.input_infos)
