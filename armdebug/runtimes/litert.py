"""LiteRT: its reference kernels, XNNPACK and its GPU accelerator."""

from typing import Any, ClassVar

from armdebug.dumps.record import Record
from armdebug.formats.tflite.instrument import without_signatures
from armdebug.formats.tflite.writing import for_litert
from armdebug.graph.network import Layer, Slot
from armdebug.runtimes.dialect import SMALLEST_FLOAT16, Dialect, Leeway
from armdebug.runtimes.golden import GoldenRunner
from armdebug.runtimes.jobs import Job
from armdebug.runtimes.litert_defects import GPU_DEFECTS
from armdebug.runtimes.python import Infer, PythonRunner, Session
from armdebug.runtimes.runner import register_runtime
from armdebug.runtimes.target import Target
from workloads.tensor import Array


class Xnnpack(Dialect):
    name = "xnnpack"


class XnnpackInFloat16(Xnnpack):
    """On arm64 it has the CPU flush denormals to zero: operands, partial sums and results."""

    def leeway(self, layer: Layer, record: Record | None) -> Leeway:
        # One flushed partial sum, and then the result.
        return Leeway(amount=2 * SMALLEST_FLOAT16, flushes_float16=True)


class Gpu(Dialect):
    """WebGPU's shading language states how far off each of its functions may be."""

    name = "litert-gpu"
    defects = GPU_DEFECTS
    _LEEWAY: ClassVar = {
        "SIN": Leeway(amount=2**-11),
        "COS": Leeway(amount=2**-11),
        "LOG": Leeway(amount=2**-21),
    }

    def leeway(self, layer: Layer, record: Record | None) -> Leeway:
        return self._LEEWAY.get(layer.node.kind if layer.node else "", Leeway())


class GpuRunner(PythonRunner):
    def needs_copy(self, slot: Slot) -> bool:
        """It rounds a quantized output apart from what it passes on, and near a tie they differ."""
        return slot.info.quantization is not None


def prepare(session: Session, job: Job) -> None:
    session.model = without_signatures(for_litert(session.model, job.model.subgraph))
    operators = {layer.operator.name for layer in job.network.layers}
    # The reference kernel for LRN leaves the last channel out of each window, and there is none
    # for weights in blocks.
    session.options["needs_usual_kernels"] = bool(
        {"Normalization", "BlockFullyConnected"} & operators
    )


def load_reference(session: Session) -> Infer:
    import contextlib

    session.fell_back = False
    if not session.options["needs_usual_kernels"]:
        with contextlib.suppress(RuntimeError, ValueError):  # some operators have no reference
            return interpret(session, "BUILTIN_REF")[1]
    return interpret(session, "BUILTIN_WITHOUT_DEFAULT_DELEGATES")[1]


def load_xnnpack(session: Session) -> Infer:
    if session.fp16:
        from ai_edge_litert.options import HardwareAccelerator, Options

        options = Options(HardwareAccelerator.CPU)
        options.cpu_options.xnnpack_flags = 0b111  # int8, uint8, and float32 forced to float16
        return compile_model(session, options)
    interpreter, infer = interpret(session, "BUILTIN")
    # The delegate's nodes come after the model's, and each stands for those between its ends.
    nodes = interpreter._get_ops_details()
    left = {t: node for node in nodes if node["op_name"] != "DELEGATE" for t in node["outputs"]}
    for delegate in (node for node in nodes if node["op_name"] == "DELEGATE"):
        pending = list(delegate["outputs"])
        while pending:
            tensor = pending.pop()
            if tensor in left and tensor not in delegate["inputs"]:
                pending += list(left.pop(tensor)["inputs"])
    session.fell_back = any(node["op_name"] != "DEQUANTIZE" for node in left.values())
    return infer


def load_gpu(session: Session) -> Infer:
    import ctypes
    import os
    from pathlib import Path

    from ai_edge_litert.options import HardwareAccelerator, Options

    # With no Vulkan driver installed, Chromium's runs the accelerator's kernels on the CPU.
    chromium = Path("/usr/lib/chromium")
    drivers = [*Path("/usr/share").glob("vulkan/icd.d/*"), *Path("/etc").glob("vulkan/icd.d/*")]
    if not drivers and (chromium / "vk_swiftshader_icd.json").exists():
        os.environ.setdefault("VK_ICD_FILENAMES", str(chromium / "vk_swiftshader_icd.json"))
        ctypes.CDLL(str(chromium / "libvulkan.so.1"))
    options = Options(HardwareAccelerator.GPU | HardwareAccelerator.CPU)
    options.gpu_options.enforce_f32 = not session.fp16
    return compile_model(session, options)


def interpret(session: Session, kernels: str) -> tuple[Any, Infer]:
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(
        model_content=session.model, experimental_op_resolver_type=OpResolverType[kernels]
    )
    inputs = [details["index"] for details in interpreter.get_input_details()]
    outputs = [details["index"] for details in interpreter.get_output_details()]
    for position, index in enumerate(inputs):
        interpreter.resize_tensor_input(index, session.inputs[position]["shape"])
    interpreter.allocate_tensors()

    def infer(arrays: list[Array]) -> list[Array]:
        shapes = [tuple(details["shape"]) for details in interpreter.get_input_details()]
        if shapes != [array.shape for array in arrays]:
            for position, index in enumerate(inputs):
                interpreter.resize_tensor_input(index, arrays[position].shape)
            interpreter.allocate_tensors()
        for position, index in enumerate(inputs):
            interpreter.set_tensor(index, arrays[position])
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return interpreter, infer


def compile_model(session: Session, options: Any) -> Infer:
    import numpy as np
    from ai_edge_litert.compiled_model import CompiledModel

    model = CompiledModel.from_buffer(session.model, options=options)
    metrics = model.get_delegation_metrics()
    delegated = metrics["accelerators"][0]["delegated_node_count"]
    session.fell_back = delegated < metrics["total_node_count"]
    sources, results = model.create_input_buffers(0), model.create_output_buffers(0)

    def infer(arrays: list[Array]) -> list[Array]:
        for position, buffer in enumerate(sources):
            if list(arrays[position].shape) != list(session.inputs[position]["shape"]):
                raise ValueError("a compiled model takes inputs of one shape only")
            buffer.write(arrays[position])
        model.run_by_index(0, sources, results)
        return [
            results[position].read(int(np.prod(output["shape"])), np.dtype(output["dtype"]))
            for position, output in enumerate(session.outputs)
        ]

    return infer


_SHARED: dict[str, Any] = {
    "formats": ["tflite"],
    "helpers": [interpret, compile_model],
    "prepare": prepare,
    "requirement": "ai-edge-litert",
}
REFERENCE = PythonRunner(
    name="tflite",
    title="LiteRT",
    modules=["ai_edge_litert.interpreter"],
    load=load_reference,
    **_SHARED,
)
XNNPACK = PythonRunner(
    name="xnnpack",
    title="LiteRT's XNNPACK",
    modules=["ai_edge_litert.interpreter"],
    load=load_xnnpack,
    dialect=Xnnpack(),
    float16_dialect=XnnpackInFloat16(),
    has_fp16=True,
    **_SHARED,
)
GPU = GpuRunner(
    name="litert-gpu",
    title="LiteRT's GPU accelerator",
    modules=["ai_edge_litert.compiled_model"],
    load=load_gpu,
    dialect=Gpu(),
    hardware=r"Selected adapter: (.*?), arch",
    has_fp16=True,
    **_SHARED,
)
for _runner in (REFERENCE, XNNPACK, GPU):
    register_runtime(_runner)


class LiteRtRunner(GoldenRunner):
    """A golden run on LiteRT's reference kernels."""

    runner = REFERENCE

    def _session(self, job: Job, target: Target) -> Session:
        return self.runner.session(job, target)
