"""Today's models from Hugging Face: does each run, pass `check`, and show a planted fault?

    python -m benchmarks.hub_models [NAME...]

Each model runs on ONNX Runtime and on CpuRef, and `check` must judge every tensor of both dumps
with no alarm. "memory" checks models with 1 GB of weights, and gives the peak of the process.
"""

import argparse
import json
import logging
import shutil
import struct
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import version_converter

import armdebug
from armdebug.formats.tflite.builder import ModelBuilder
from benchmarks.timing import ARMDEBUG, peak_megabytes
from tests.onnx_import import decoders
from tests.onnx_import.models import normal, parsed, text_model

#: "Hello, my name is", and "The dog" after three places of padding.
PROMPTS = [[15496, 11, 616, 1438, 318], [0, 0, 0, 464, 3290]]
#: Four products of this width hold 1 GiB as float32.
WIDTH = 8192


def judge(title, path, inferences):
    """Run the model on both runtimes, and check both dumps."""
    shapes = [x.shape for x in inferences[0]]
    for runtime in ("onnxruntime", "parser"):
        records, start = [], time.process_time()
        armdebug.run(path, inferences, debug=records.append, shapes=shapes, runtime=runtime)
        middle = time.process_time()
        report = armdebug.check(path, records)
        judged = sum(row.status.is_compared for row in report.layers)
        print(
            f"{title:<28} {'CpuRef' if runtime == 'parser' else runtime:<12} "
            f"{judged:>5} of {len(records):>5} tensors judged, {report.verdict:<10} "
            f"run {middle - start:5.1f} s, check {time.process_time() - middle:5.1f} s of CPU",
            flush=True,
        )
        assert report.exit_status() == 0, report
        assert judged == len(records)


def find(path, records, layer, inference, words):
    faults = armdebug.check(path, records).faults
    assert [(x.name, x.inferences) for x in faults] == [(layer, (inference,))], faults
    print(f"  planted in {layer}, inference {inference}: {faults[0].cause}", flush=True)
    assert words in faults[0].cause


def save(model, path):
    onnx.save(model, path)
    return path


def minilm_int4(folder):
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    source, inputs = text_model("model")
    inferences = [list(inputs.values())]
    for title, level in (("MiniLM, int4", None), ("MiniLM, int4 by int8", 4)):
        quantizer = MatMulNBitsQuantizer(
            version_converter.convert_version(onnx.load(source), 21),  # the first with int4
            block_size=32,
            is_symmetric=True,
            accuracy_level=level,
            op_types_to_quantize=("MatMul", "Gather"),
        )
        quantizer.process()
        model = quantizer.model.model
        judge(title, path := save(model, folder / "int4.onnx"), inferences)
        layer = [node.name for node in model.graph.node if node.op_type == "MatMulNBits"][20]
        faulty = save(
            decoders.with_input(model, layer, 1, decoders.swap_nibbles), folder / "f.onnx"
        )
        find(path, decoders.records_of(faulty, inferences), layer, 0, "nibbles")


def minilm_fused(folder):
    from onnxruntime.transformers.optimizer import optimize_model

    source, inputs = text_model("model")
    model = optimize_model(str(source), "bert", 12, 384, opt_level=0).model
    inferences = [list(inputs.values())]
    judge("MiniLM, fused", save(model, folder / "fused.onnx"), inferences)


def distilgpt2(folder):
    """Its graph is built here from the published weights, with its attention in both forms."""
    content = Path(hf_hub_download("distilbert/distilgpt2", "model.safetensors")).read_bytes()
    (size,) = struct.unpack_from("<Q", content)
    data, weights = memoryview(content)[8 + size :], {}
    for name, entry in json.loads(content[8 : 8 + size]).items():
        if name.startswith("transformer.") and not name.endswith(".attn.bias"):
            values = np.frombuffer(data[slice(*entry["data_offsets"])], np.float32)
            weights[name.removeprefix("transformer.")] = values.reshape(entry["shape"])
    for title, is_fused in (("distilgpt2, 8 steps", False), ("distilgpt2, fused, 8 steps", True)):
        model, layer = decoders.gpt2(weights, 12, is_fused), "h_3_/attention"
        inferences = decoders.decode(path := save(model, folder / "gpt2.onnx"), PROMPTS, 8)
        judge(title, path, inferences)
        faulty = save(decoders.without_mask(model, layer), folder / "f.onnx")
        records = [r for r in decoders.records_of(path, inferences) if r.inference != 4]
        records += [r for r in decoders.records_of(faulty, inferences) if r.inference == 4]
        find(path, sorted(records, key=lambda r: r.inference), layer, 4, "mask is ignored")


def piper(_):
    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    phonemes = np.array([[1, 0, 20, 0, 59, 0, 24, 0, 27, 0, 2]], np.int64)
    inputs = [phonemes, np.array([phonemes.size], np.int64), np.float32([0.667, 1, 0.8])]
    judge("Piper, ljspeech", hf_hub_download("rhasspy/piper-voices", name), [inputs])


def kokoro(_):
    """Its style is seeded noise, in place of a voice's."""
    path = hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx")
    inputs = [np.array([[0, 50, 83, 54, 0]], np.int64), normal(1, 256, scale=0.1), np.float32([2])]
    judge("Kokoro", path, [inputs])


def chain_in_onnx(path, count, is_int4):
    model = parsed(f"(float[4, {WIDTH}] x0) => (float[4, {WIDTH}] x{count}) {{ }}")
    rng, fields = np.random.default_rng(0), {"K": WIDTH, "N": WIDTH, "block_size": 32}
    constants = [normal(WIDTH, WIDTH, scale=WIDTH**-0.5)]
    if is_int4:
        codes = rng.integers(0, 256, (WIDTH, WIDTH // 32, 16), np.uint8)
        constants = [codes, normal(WIDTH, WIDTH // 32, scale=WIDTH**-0.5 / 4.6)]
    for n in range(count):
        names = [f"w{n}_{k}" for k in range(len(constants))]
        model.graph.initializer.extend(map(onnx.numpy_helper.from_array, constants, names))
        node = partial(onnx.helper.make_node, inputs=[f"x{n}", *names], outputs=[f"x{n + 1}"])
        int4 = node("MatMulNBits", domain="com.microsoft", **fields)
        model.graph.node.append(int4 if is_int4 else node("Gemm"))
    return save(model, path)


def chain_in_tflite(path, count):
    builder, weights = ModelBuilder(), normal(WIDTH, WIDTH, scale=WIDTH**-0.5)
    x = builder.input((4, WIDTH))
    for _ in range(count):
        inputs = [x, builder.constant(weights), -1]
        x = builder.operator("FULLY_CONNECTED", inputs, [builder.tensor((4, WIDTH))])
    return builder.save(path)


def memory(folder):
    np.save(x := folder / "x.npy", normal(4, WIDTH))
    models = {
        "ONNX, float32": partial(chain_in_onnx, folder / "big.onnx", 4, False),
        "ONNX, int4": partial(chain_in_onnx, folder / "big.onnx", 26, True),
        "TFLite, float32": partial(chain_in_tflite, folder / "big.tflite", 4),
    }
    for title, make in models.items():
        path, dump, report = make(), folder / "dump", folder / "report.json"
        runtime = "onnxruntime" if path.suffix == ".onnx" else "tflite"
        flags = "-N", "-T", runtime, "--dump-dir", dump, "--dump-format", "npy"
        subprocess.run([ARMDEBUG, "run", "-m", path, "-d", x, *flags], check=True)
        peak = peak_megabytes(ARMDEBUG, "check", "-m", path, dump, "--json", report)
        verdict = json.loads(report.read_text())["verdict"]
        size = path.stat().st_size // 2**20
        print(
            f"{title:<16} {size:,} MiB of weights: {verdict}, at a peak of {peak:,} MiB", flush=True
        )
        assert verdict in ("identical", "rounding")
        path.unlink()
        shutil.rmtree(dump)


def main():
    jobs = {
        job.__name__: job for job in (minilm_int4, minilm_fused, distilgpt2, piper, kokoro, memory)
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=jobs, help=", ".join(jobs))
    logging.disable(logging.WARNING)  # the quantizer logs each node
    with tempfile.TemporaryDirectory() as folder:
        for name in parser.parse_args().names:
            jobs[name](Path(folder))


if __name__ == "__main__":
    main()
