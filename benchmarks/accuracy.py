"""Whether `accuracy` finds a spoiled layer, whether its advice holds, and its speed.

    python -m benchmarks.accuracy MODELS [spoilings] [advice] [speed] [large] [dask]

MODELS is a folder with MLPerf Tiny's `pretrainedResnet.tflite`, `pretrainedResnet_quant.tflite`
and `vww_96_float.tflite`. It needs `ai-edge-quantizer`, `scikit-image` and `dask[distributed]`.
What a model's outputs really lose is measured on LiteRT and on ONNX Runtime.
"""

import argparse
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import QuantType, qdq_loss_debug, quant_pre_process

import armdebug
from armdebug.accuracy import results
from armdebug.accuracy.inquiry import survey_all
from armdebug.accuracy.opening import open_study
from armdebug.accuracy.workers import Workers
from armdebug.compare.sources import quietly
from armdebug.reports.accuracy.quantizers import nodes_to_exclude, recipe
from benchmarks import quantizers
from benchmarks.quantizers import MODELS, quantize_onnx, quantize_tflite, samples
from benchmarks.spoiling import KINDS, spoil_onnx, spoil_tflite
from benchmarks.timing import best_of, print_heading, print_row
from tests.accuracy.models import litert_results, sqnr
from tests.onnx_import.models import image_model, normal, onnxruntime_outputs


def real_outputs(model, data):
    if model.suffix == ".tflite":
        return litert_results(model, data[:, 0])
    (name,) = armdebug.load_network(model).inputs
    return np.concatenate([onnxruntime_outputs(model, {name: x})[0] for x in data])


def float_models(source, folder, name):
    """In each format."""
    model = source / f"{name}.tflite"
    yield quantizers.with_signature(model, folder / model.name)
    yield quantizers.as_onnx(model, folder / f"{name}.onnx")


def quantize(floats, data, label="int8", **options):
    path = floats.with_stem(f"{floats.stem}_{label}")
    return (quantize_onnx if floats.suffix == ".onnx" else quantize_tflite)(
        floats, path, data, **options
    )


def spoilings(source, folder, count=100):
    pairs = []
    for name in MODELS:
        for floats in float_models(source, folder, name):
            quantized = quantize(floats, samples(name, floats.suffix, 32, seed=1))
            pairs.append((floats, quantized, samples(name, floats.suffix, 16)))
    published = Path(shutil.copy(source / "pretrainedResnet_quant.tflite", folder))
    calibration = samples("pretrainedResnet", ".onnx", 32, seed=1)
    options = {"form": "QOperator", "activation_type": QuantType.QUInt8, "reduce_range": True}
    pairs[0] = pairs[0][0], published, pairs[0][2]
    pairs.append((pairs[1][0], quantize(pairs[1][0], calibration, "fused", **options), pairs[1][2]))
    rights = [real_outputs(floats, data) for floats, _, data in pairs]
    usual = [sqnr(x, real_outputs(*pair[1:])) for x, pair in zip(rights, pairs, strict=True)]
    firsts, causes, draws = 0, Counter(), 0
    for seed in range(count):
        place, kind, rng = seed % len(pairs), KINDS[seed % len(KINDS)], np.random.default_rng(seed)
        floats, quantized, data = pairs[place]
        spoil = spoil_onnx if floats.suffix == ".onnx" else spoil_tflite
        path, cost = quantized.with_stem("spoiled"), 0
        while cost < 3:
            name, draws = spoil(quantized, path, kind, rng), draws + 1
            cost = usual[place] - sqnr(rights[place], real_outputs(path, data))
        found = armdebug.accuracy(floats, path, data).diagnoses[0]
        if found.layer.name.endswith(name):
            firsts += 1
            causes[kind, type(found.cause).__name__] += 1
        else:
            print(f"seed {seed}: {kind} of {name} in {quantized.name} costs {cost:.1f} dB, but "
                  f"{found.layer.name} ranks first", flush=True)  # fmt: skip
    print(f"The spoiled layer ranks first in {firsts} of {count} ({draws} were drawn).")
    for (kind, cause), times in sorted(causes.items()):
        print(f"  {kind}: {cause} {times}")


def advice(source, folder):
    """The models are quantized badly, in the two ways that people do, and then as advised."""
    print(f"\n{'model, mistake, advice':<76} {'promised':>9} {'gained':>9}")
    for name, mistake in ("vww_96_float", "one scale"), ("pretrainedResnet", "dim calibration"):
        for floats in float_models(source, folder, name):
            data = calibration = samples(name, floats.suffix, 48)
            if mistake == "dim calibration":
                calibration = data.mean() + (data - data.mean()) / 3
            settings = {"per_channel": mistake != "one scale"}
            quantized, right = quantize(floats, calibration, **settings), real_outputs(floats, data)
            before = sqnr(right, real_outputs(quantized, data))
            report = armdebug.accuracy(floats, quantized, data)
            for label, promised, changes in _ways_to_follow(report):
                mended = quantize(floats, calibration, "mended", **settings | changes)
                gained = sqnr(right, real_outputs(mended, data)) - before
                title = f"{floats.name}, {mistake}, {label}"
                print(f"{title:<76} {promised:>6.1f} dB {gained:>6.1f} dB", flush=True)


def _ways_to_follow(report):
    """The plan of layers in float, and the advice on the first culprit."""
    plan, first, is_onnx = report.keep_in_float, report.diagnoses[0], report.format == "onnx"
    kept = {"nodes_to_exclude": nodes_to_exclude(report)} if is_onnx else {"recipe": recipe(report)}
    yield f"{len(plan.layers)} layers in float", plan.gain_db, kept
    if isinstance(first.remedy, results.SetRange):
        ranges = dict.fromkeys(first.remedy.tensors, first.remedy.range)
        yield f"the range of {first.layer.name}", first.gain_db, {"ranges": ranges}
    elif isinstance(first.remedy, results.QuantizePerChannel):
        yield f"{first.layer.name} per channel", first.gain_db, {"mended": first.layer.float_name}


def speed(source, folder):
    for name in MODELS:
        pairs = []
        for floats in float_models(source, folder, name):
            data = samples(name, floats.suffix, 144)
            pairs.append((floats, quantize(floats, data[:16]), data))
        race(pairs, few=16, rounds=3)


def large(source, folder):
    """The speed on ResNet-50, with seeded weights and its normalizations folded."""
    path, _ = image_model("resnet50", folder)
    model = onnx.version_converter.convert_version(onnx.load(path), 13)
    weights = {tensor.name for tensor in model.graph.initializer}
    for value in [value for value in model.graph.input if value.name in weights]:
        model.graph.input.remove(value)
    onnx.save(model, path)
    quant_pre_process(path, path, skip_symbolic_shape=True)
    data = normal(8, 1, 3, 224, 224)
    race([(path, quantize(path, data[:2]), data)], few=2, rounds=2)


def race(pairs, few, rounds):
    """Every job starts from the files. What the inputs beyond `few` add is their own time."""
    jobs = [
        job(floats, quantized, part)
        for floats, quantized, data in pairs
        for job in (_our_job, _PEERS[floats.suffix][1])
        for part in (data[:few], data)
    ]
    times = np.reshape(best_of(rounds, *jobs), (len(pairs), 2, 2))
    print_heading("Each layer's errors")
    for (floats, _, data), sides in zip(pairs, times, strict=True):
        title = f"{floats.name}, {_PEERS[floats.suffix][0]}"
        print_row(f"{title}: each input", *np.diff(sides)[:, 0] / (len(data) - few))
        print_row(f"{title}: all {len(data)}", *sides[:, 1])


def _validation_job(floats, quantized, data):
    from ai_edge_quantizer import model_validator

    given = floats.read_bytes(), quantized.read_bytes(), quantizers.signature_data(floats, data)
    return lambda: model_validator.compare_model(*given, num_threads=2)


def _our_job(floats, quantized, data):
    def job():
        study, inputs = open_study(floats, quantized, data)
        return survey_all(study, inputs, Workers(study, None, quietly))

    return job


def _qdq_loss_debug_job(floats, quantized, data):
    tapped = [model.with_stem(f"{model.stem}_tapped") for model in (quantized, floats)]
    for model, path in zip((quantized, floats), tapped, strict=True):
        qdq_loss_debug.modify_model_output_intermediate_tensors(model, path)
    (name,) = armdebug.load_network(floats).inputs

    def job():
        feeds = [{name: x} for x in data]
        activations = [qdq_loss_debug.collect_activations(str(path), feeds) for path in tapped]
        matching = qdq_loss_debug.create_activation_matching(*activations)
        return qdq_loss_debug.compute_activation_error(matching)

    return job


_PEERS = {
    ".tflite": ("ai-edge-quantizer", _validation_job),
    ".onnx": ("qdq_loss_debug", _qdq_loss_debug_job),
}


def dask(source, folder):
    from distributed import Client

    models = source / "pretrainedResnet.tflite", source / "pretrainedResnet_quant.tflite"
    np.save(folder / "data.npy", samples("pretrainedResnet", ".tflite", 64))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **options) as client:
        report = armdebug.accuracy(*models, folder / "data.npy", executor=client.get_executor())
    is_same = report == armdebug.accuracy(*models, folder / "data.npy")
    print(f"On two Dask workers, the report is {'the same' if is_same else 'ANOTHER'}.")


PARTS = {part.__name__: part for part in (spoilings, advice, speed, large, dask)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    arguments = parser.parse_args()
    for part in arguments.parts:
        with tempfile.TemporaryDirectory() as temporary:
            PARTS[part](arguments.models, Path(temporary))
