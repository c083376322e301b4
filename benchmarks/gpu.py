"""GpuAcc on an NVIDIA GPU, beside PyTorch on the same card in float32 with TF32 off.

    python -m benchmarks.gpu

It needs `torch` and `torchvision`. Each figure is a median. A network's time runs from an NCHW
array on the host to the scores on the host, on both sides.

Our networks have each batch norm folded into its convolution, as in a converted model. PyTorch is
timed on torchvision's modules as they are ("eager"), and on the same folded ones ("folded").
"""

import operator
import statistics
import time

import numpy as np
import torch
import torchvision
from torch import nn
from torch.fx.experimental.optimization import fuse

import armdebug
from workloads import ClSubtractionWorkload, Quantization, Tensor
from workloads.cl.device import open_device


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
    model = torchvision.models.get_model(name).cuda()
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model(torch.randn(16, 3, 224, 224, device="cuda"))
    return model.eval()


def add_module(network, module, x, layout):
    def window():
        padding = [(size, size) for size in np.broadcast_to(module.padding, 2).tolist()]
        stride = np.broadcast_to(module.stride, 2).tolist()
        return {"stride": stride, "padding": padding, "layout": layout}

    parameters = [parameter.cpu().numpy() for parameter in module.parameters()]
    match module:
        case nn.Conv2d():
            weights, bias = parameters
            weights = np.moveaxis(weights, 1, -1) if layout == "NHWC" else weights
            return network.add("Convolution2d", x, weights, bias, groups=module.groups, **window())
        case nn.Linear():
            return network.add("FullyConnected", x, *parameters)
        case nn.ReLU() | nn.ReLU6():
            function = "BoundedReLu" if isinstance(module, nn.ReLU6) else "ReLu"
            return network.add("Activation", x, function=function)
        case nn.MaxPool2d():
            return network.add("Pooling2d", x, size=(module.kernel_size,) * 2, **window())
        case nn.AdaptiveAvgPool2d():
            return network.add("Mean", x, axes=(1, 2) if layout == "NHWC" else (2, 3))
        case nn.Dropout():
            return x
    raise TypeError(module)


def network_of(folded, shape, layout):
    """The traced modules as a network. In NHWC, it starts with a Transpose."""
    network, slots = armdebug.Network(), {}
    for node in folded.graph.nodes:
        inputs = [slots[source] for source in node.all_input_nodes]
        if node.op == "placeholder":
            x = network.input("x", shape)
            slots[node] = network.add("Transpose", x, axes=(0, 2, 3, 1)) if layout == "NHWC" else x
        elif node.op == "output":
            network.output("y", inputs[0])
        elif node.op == "call_module":
            slots[node] = add_module(network, folded.get_submodule(node.target), inputs[0], layout)
        elif node.target is operator.add:
            slots[node] = network.add("Addition", *inputs)
        elif node.target is torch.flatten:
            slots[node] = inputs[0]
        else:
            slots[node] = add_module(network, nn.AdaptiveAvgPool2d(1), inputs[0], layout)
    return network


def inference(job, name, batch, every_tensor=False, layout="NHWC"):
    eager = seeded_model(name)
    folded = fuse(eager)
    x = np.random.default_rng(0).standard_normal((batch, 3, 224, 224), np.float32)
    kept = []
    debug = (lambda record: kept.append(record.data)) if every_tensor else None
    runtime = armdebug.Runtime(network_of(folded, x.shape, layout), ["GpuAcc"], debug)
    for module in (*eager.modules(), *folded.modules()):
        if every_tensor and not list(module.children()):
            module.register_forward_hook(lambda _, __, output: kept.append(output.cpu()))

    def ours():
        kept.clear()
        return runtime.run([x])["y"]

    def theirs(model):
        kept.clear()
        return model(torch.from_numpy(x).cuda()).cpu().numpy()

    error = np.linalg.norm(ours() - theirs(eager)) / np.linalg.norm(theirs(eager))
    assert error < 1e-3, error
    report(
        f"{job} (relative error {error:.0e})",
        median_ms(ours),
        eager=median_ms(lambda: theirs(eager)),
        folded=median_ms(lambda: theirs(folded)),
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
    inference("ResNet-50, batch 1", "resnet50", 1)
    inference("MobileNetV2, batch 1", "mobilenet_v2", 1)
    inference("ResNet-50, batch 32", "resnet50", 32)
    inference("ResNet-50, batch 1, every tensor", "resnet50", 1, every_tensor=True)
    inference("ResNet-50, batch 1, in NCHW", "resnet50", 1, layout="NCHW")
    inference("MobileNetV2, batch 1, in NCHW", "mobilenet_v2", 1, layout="NCHW")
    inference("ResNet-50, batch 32, in NCHW", "resnet50", 32, layout="NCHW")


if __name__ == "__main__":
    main()
