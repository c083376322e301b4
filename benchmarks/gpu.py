"""GpuAcc on an NVIDIA GPU, beside PyTorch as a CUDA graph, in float32 with TF32 off.

    python -m benchmarks.gpu

It needs `torch` and `torchvision`. We run the ONNX file that PyTorch exports. Each figure is a
median. A network's time runs from an NCHW array on the host to the scores on the host.

The export folds each batch norm into its convolution. So PyTorch is timed on torchvision's modules
as they are, and also with the same folding.
"""

import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse

import armdebug
from workloads import ClSubtractionWorkload, Quantization, Tensor
from workloads.cl.device import open_device

NETWORKS = ("resnet50", "mobilenet_v2", "efficientnet_b0", "convnext_tiny", "vit_b_16")


def median_ms(job, rounds=50):
    times = []
    for _ in range(rounds + 5):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[5:])


def report(job, ours, **peers):
    figures = "; ".join(f"{name} {ms:.3f} ms, {ms / ours:.2f}x" for name, ms in peers.items())
    print(f"{job}: ours {ours:.3f} ms; {figures}", flush=True)


def subtraction(job, a, b, quantization=None, repeats=20):
    """Both sides keep the tensors on the GPU. PyTorch's 8-bit one wraps, with no scales."""
    inputs = [Tensor.of(array, quantization) for array in (a, b)]
    output = Tensor(inputs[0].info)
    workload = ClSubtractionWorkload(inputs, [output])
    x, y = torch.from_numpy(a).cuda(), torch.from_numpy(b).cuda()
    z = torch.empty_like(x)

    def ours():
        for _ in range(repeats):
            workload.execute()
        open_device().queue.finish()

    def theirs():
        for _ in range(repeats):
            torch.sub(x, y, out=z)
        torch.cuda.synchronize()

    report(job, median_ms(ours, 15) / repeats, torch=median_ms(theirs, 15) / repeats)
    expected = (a.astype(np.int16) - b + 128).clip(0, 255) if quantization else a - b
    np.testing.assert_array_equal(output.data, expected)


def seeded_model(name):
    """Random weights, with batch norms fitted to random images so that no layer dies out."""
    torch.manual_seed(0)
    model = torchvision.models.get_model(name)
    for parameter in model.parameters():
        if parameter.abs().max() < 1e-5:  # biases, ViT's head and ConvNeXt's layer scales
            parameter.normal_(0, 0.1)
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model(torch.randn(4, 3, 224, 224))
    return model.eval()


def exported(model, batch, path):
    x = torch.zeros(batch, 3, 224, 224)
    with torch.enable_grad():  # or attention becomes one operator that cannot be exported
        torch.onnx.export(model, x, path, opset_version=17, dynamo=False)
    return armdebug.load_network(path)


def as_cuda_graph(model, x):
    """A job that copies `x` in, replays the model's kernels and copies the scores out."""
    static, graph = torch.from_numpy(x).cuda(), torch.cuda.CUDAGraph()
    for _ in range(3):
        model(static)
    torch.cuda.synchronize()
    with torch.cuda.graph(graph):
        scores = model(static)

    def job():
        static.copy_(torch.from_numpy(x))
        graph.replay()
        return scores.cpu().numpy()

    return job


def inference(name, batch, folder):
    model = seeded_model(name)
    runtime = armdebug.Runtime(exported(model, batch, folder / f"{name}.onnx"), ["GpuAcc"])
    x = np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)
    models = {"graph": model.cuda()}
    if any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        models["folded graph"] = fuse(model)
    peers = {kind: as_cuda_graph(each, x) for kind, each in models.items()}
    (scores,), expected = runtime.run([x]).values(), peers["graph"]()
    error = np.linalg.norm(scores - expected) / np.linalg.norm(expected)
    assert error < 1e-3, error
    report(
        f"{name}, batch {batch} (relative error {error:.0e})",
        median_ms(lambda: runtime.run([x])),
        **{kind: median_ms(job) for kind, job in peers.items()},
    )


def every_tensor(name, folder):
    """A CUDA graph cannot call back, so the peer is the folded model, run eagerly with hooks."""
    model, kept = seeded_model(name), []
    network = exported(model, 1, folder / f"{name}.onnx")
    runtime = armdebug.Runtime(network, ["GpuAcc"], lambda record: kept.append(record.data))
    x = np.random.default_rng(0).standard_normal((1, 3, 224, 224), np.float32)
    folded = fuse(model.cuda())
    for module in folded.modules():
        if not list(module.children()):
            module.register_forward_hook(lambda _, __, output: kept.append(output.cpu()))
    report(
        f"{name}, every tensor",
        median_ms(lambda: (kept.clear(), runtime.run([x]))),
        eager=median_ms(lambda: (kept.clear(), folded(torch.from_numpy(x).cuda()))),
    )


def main():
    torch.set_grad_enabled(False)
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    print(f"OpenCL on {open_device().handle.name}; PyTorch on {torch.cuda.get_device_name()}")
    rng, shape = np.random.default_rng(0), (1 << 16, 1 << 10)
    a, b = rng.random((2, *shape), np.float32)
    subtraction("Subtraction of 64 Mi floats", a, b)
    subtraction("the same, broadcasting a row", a, b[0])
    subtraction("the same, broadcasting a column", a, b[:, :1].copy())
    subtraction(
        "the same in 8 bits", *rng.integers(0, 256, (2, *shape), "u1"), Quantization(1, 128)
    )
    with tempfile.TemporaryDirectory() as folder:
        for name in NETWORKS:
            inference(name, 1, Path(folder))
        inference("resnet50", 32, Path(folder))
        every_tensor("resnet50", Path(folder))


if __name__ == "__main__":
    main()
