"""What the real Arm NN dumps from CpuAcc and GpuAcc: no false alarm, and every defect."""

from dataclasses import replace
from pathlib import Path

import pytest

import armdebug
from armdebug.audit.samples import all_cases
from tests.armnn import models
from tests.armnn.graphs import RandomGraph
from tests.support import shared, shared_model
from tests.support.armnn_defects import defect_of, litert_confirms
from tests.support.board import board_dumps
from tests.support.oracles import random_inputs
from tests.support.tflite import edited, small_convnet, without_bias


def convnet(dtype, change=None):
    """The device runs two inferences, of a changed copy if `change` is given."""

    def make(path):
        network = armdebug.load_network(small_convnet(path, dtype))
        inputs = [*random_inputs(network, 0), *random_inputs(network, 1)]
        return edited(path, change) if change else path, inputs

    return make


def without_relu(model, graph):
    graph.operators[0].builtinOptions.fusedActivationFunction = 0


def dumped(makers, folder, backends):
    """For each maker's name, its model and the board's log."""
    paths = {name: folder / name / "model.tflite" for name in makers}
    for path in paths.values():
        path.parent.mkdir()
    jobs = [make(paths[name]) for name, make in makers.items()]
    logs = board_dumps(jobs, folder, backends)
    return {name: (paths[name], log) for name, log in zip(makers, logs, strict=True)}


@pytest.fixture(scope="module")
def cpu(tmp_path_factory):
    makers = {dtype: convnet(dtype) for dtype in ("float32", "int8", "uint8")} | {
        "no bias": convnet("int8", without_bias(1)),
        "no relu": convnet("float32", without_relu),
        "maximum": models.maximum,
        "float16_add": models.float16_add,
        "transposed_sum": models.transposed_sum,
        "detector": models.detector,
        "log": models.logarithm,
        "floor_div": models.floor_div,
        "split": models.split,
        "mean": models.mean,
        "full mean": lambda path: models.mean(path, high=127, scale=0.019),
        "softmax": models.softmax,
        "transpose_conv": models.transpose_conv,
        "half pixel": lambda path: models.resize(path, halfPixelCenters=True),
    }
    return dumped(makers, tmp_path_factory.mktemp("cpu"), "CpuAcc,CpuRef")


def our_run(model, log):
    """Our CpuRef's records, for the inputs in a log."""
    network, dump, records = armdebug.load_network(model), armdebug.load(log), []
    runtime = armdebug.Runtime(network, debug=records.append)
    for n in range(dump.inferences):
        slots = network.inputs.items()
        runtime.run([dump[name, 0, n].read_as(slot.info.dtype) for name, slot in slots])
    return records


@pytest.mark.parametrize("name", ["float32", "int8", "uint8", "log", "floor_div", "split", "mean"])
def test_cpuacc_passes(cpu, name):
    model, log = cpu[name]
    assert (report := armdebug.check(model, log)).passed, report
    assert "Every layer ran on an accelerator." in report.warnings
    assert not any("DebugLayerAfter" in row.name for row in report.layers)
    assert (report := armdebug.diff(our_run(model, log), log, model)).passed, report


@pytest.mark.parametrize("name", ["maximum", "float16_add", "transposed_sum"])
def test_cpuacc_passes_where_it_adds_layers_or_a_step(cpu, name):
    assert (report := armdebug.check(*cpu[name])).passed, report


def test_poolings_that_lost_their_names_are_told_apart(tmp_path):
    model, log = dumped({"it": models.padded_poolings}, tmp_path, "CpuRef")["it"]
    records = list(armdebug.load(log))
    assert [record.name for record in records[-2:]] == ["folded-pad-into-pool2d"] * 2
    assert (report := armdebug.check(model, log)).passed, report
    records[-1] = replace(records[-1], read=records[-1].data[:, ::-1].copy)
    assert armdebug.check(model, records).culprit.name == "AveragePool2D:0:3"


def test_a_detector_may_break_ties_in_its_own_way_but_not_pass_over_a_better_box(cpu):
    model, log = cpu["detector"]
    report = armdebug.check(model, log)
    assert report.passed, report
    assert not armdebug.diff(our_run(model, log), log).passed
    records = list(armdebug.load(log))
    scores = records[1].data.copy()
    scores[0, -1] = 255
    records[1] = replace(records[1], read=scores.view)
    assert armdebug.check(model, records).verdict == "different"


@pytest.mark.parametrize("name", ["float32", "floor_div", "split"])
def test_diff_needs_no_model_to_align_with_cpuacc(cpu, name):
    assert (report := armdebug.diff(our_run(*cpu[name]), cpu[name][1])).passed, report


def test_a_fault_in_a_fused_layer_is_named_after_its_base(cpu):
    model, log = cpu["no bias"]
    assert armdebug.check(model, log).culprit.name.startswith("Constant:")
    # Older releases dump no constants.
    layers = [record for record in armdebug.load(log) if not record.name.startswith("Constant:")]
    culprit = armdebug.check(model, layers).culprit
    assert (culprit.name, "bias is missing" in culprit.cause) == ("DepthwiseConv2D:0:1", True)


@pytest.mark.parametrize(
    ("name", "layer"), [("no relu", "Conv2D:0:0"), ("transpose_conv", "TransposeConv:0:1")]
)
def test_an_activation_that_never_ran_is_a_fault(cpu, name, layer):
    report = armdebug.check(*cpu[name])
    assert ([fault.name for fault in report.faults], report.problems) == ([layer], [])
    assert "activation is ignored" in report.culprit.cause


@pytest.mark.parametrize(
    ("name", "defect"),
    [
        ("full mean", "Mean"),
        ("softmax", "Softmax"),
        ("transpose_conv", "TransposeConvolution2d"),
        ("half pixel", "Resize"),
    ],
)
def test_defects_are_found_and_litert_confirms_them(cpu, name, defect):
    report = armdebug.check(*cpu[name])
    assert defect_of(report.culprit) == defect
    assert litert_confirms(report, report.culprit)


def test_gpuacc_is_biased_within_its_limits_and_cpuref_may_not_be(tmp_path):
    coarse = {"resize": models.resize, "rsqrt": models.rsqrt, "relu6": models.relu6}
    runs = dumped(
        {**coarse, "mean": models.mean, "int8": convnet("int8")}, tmp_path, "GpuAcc,CpuRef"
    )
    for name, (model, log) in runs.items():
        report = armdebug.check(model, log)
        assert report.verdict == "rounding", (name, report)
        assert any("biased" in note for note in report.warnings) == (name != "int8"), name
    for model, log in map(runs.get, coarse):
        on_cpuref = [armdebug.Record(r.name, 0, 0, 0, r.shape, r.read) for r in armdebug.load(log)]
        assert armdebug.check(model, on_cpuref).verdict == "different"


@pytest.mark.parametrize(("dtypes", "fp16"), [(("float32", "int8"), False), (("float32",), True)])
def test_whatever_the_optimizer_does_every_record_finds_its_layer(dtypes, fp16, tmp_path):
    seeds = range(400, 430) if fp16 else range(70, 112)
    graphs = {seed: RandomGraph(seed, dtypes[seed % len(dtypes)]) for seed in seeds}
    jobs = [graph.save(tmp_path / f"{seed}.tflite") for seed, graph in graphs.items()]
    for (model, _), log in zip(jobs, board_dumps(jobs, tmp_path, fp16=fp16), strict=True):
        report = armdebug.check(model, log)
        assert report.passed, (model, report)
        assert not any("Not in the model" in note for note in report.warnings), (model, report)


def test_each_operator_case_passes_on_cpuacc_or_has_a_listed_defect(tmp_path):
    drawn = (
        case.sample(kind, tmp_path, 3, plain=True)
        for number, case in enumerate(all_cases())
        for kind in [("float32", "qint8")[number % 2]]
        if kind in case.kinds
    )
    samples = [sample for sample in drawn if sample.model and sample.model.suffix == ".tflite"]
    logs = board_dumps([(sample.model, sample.inputs) for sample in samples], tmp_path)
    ran = [pair for pair in zip(samples, logs, strict=True) if isinstance(pair[1], Path)]
    assert len(ran) > 50
    for sample, log in ran:
        report = armdebug.check(sample.network, log)
        assert report.passed or report.faults, (sample.model, report)
        for fault in report.faults:
            assert defect_of(fault), (sample.model, report)
            assert litert_confirms(report, fault) is not False, (sample.model, report)


@pytest.mark.parametrize(
    ("model", "dump"),
    [
        ("pretrainedResnet_quant", "resnet_int8.CpuAcc"),
        ("pretrainedResnet_quant", "resnet_int8.GpuAcc"),
        ("pretrainedResnet", "resnet_float.GpuAcc"),
        ("split_concat", "split_concat.CpuAcc"),
    ],
)
def test_recorded_dumps_of_real_models_pass(model, dump):
    assert armdebug.check(shared_model(model), shared("armnn-dumps", f"{dump}.log.gz")).passed
