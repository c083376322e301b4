"""Where the Compute Library's kernels are coarser than ours, and still correct.

Each figure is what the kernel can reach, and is within what that library's own tests allow
(`tests/validation`, release 24.11). A dump does not say whether CpuAcc or GpuAcc ran a layer, so
both get all of it. Those tests let Quantize be a step off too, but one that truncates is a fault.
"""

from armdebug.graph.network import Layer
from armdebug.runtimes.dialect import Leeway
from workloads.ops import Kind, Trait
from workloads.ops.activation import ActivationDescriptor, ActivationFunction
from workloads.ops.reduction import ReduceDescriptor
from workloads.tensor import DataType

#: Truncation loses up to a step, and float32 can leave a whole number just short of itself.
TRUNCATED = 1.02
#: One step from the nearest, which the library's tests allow for most quantized kernels.
NEXT_TO_NEAREST = 1.5

_STEPS = {
    "Rsqrt": TRUNCATED,  # on GpuAcc
    # CpuAcc rounds to quarters and then to steps, after cutting its multiplier to 18 bits. Those
    # lose up to an eighth, a half and a quarter.
    "Multiplication": 0.9,
}
_FLOATS = {
    # CpuAcc's polynomial is up to 7.6e-6 off, however small the result.
    "Log": Leeway(amount=1e-5),
    # It is exp(y log x), which makes that a share of the result: this suits |y| up to 50.
    "Power": Leeway(share=5e-4),
    # CpuAcc gives 0 below -86.64.
    "Exp": Leeway(amount=2.4e-38),
}


def accelerated_leeway(layer: Layer) -> Leeway:
    """What a correct kernel of CpuAcc or GpuAcc may add to `layer`'s result."""
    info = layer.outputs[-1].info
    if info.quantization:
        return Leeway(steps=_steps(layer) if info.dtype.numpy.itemsize == 1 else 0)
    if info.dtype is not DataType.FLOAT32:
        return Leeway()
    # With --fp16-turbo-mode, a layer that has no float16 kernel still has its weights rounded.
    if layer.is_constant or layer.operator.stateful:
        return Leeway(float16_weights=True)
    if layer.operator.kind is Kind.SUM and len(layer.inputs) > 1:
        return Leeway(float16_weights=True, bfloat16=True)  # the second with --enable-fast-math
    return _FLOATS.get(layer.operator.name, Leeway())


def _steps(layer: Layer) -> float:
    descriptor, source, result = layer.descriptor, layer.input_infos, layer.outputs[-1].info
    if Trait.INTERPOLATES in layer.operator.traits_with(descriptor):
        return TRUNCATED  # on GpuAcc
    if not (source and source[0] and source[0].quantization and result.quantization):
        return 0
    input_step = source[0].quantization.scales[0] / result.quantization.scales[0]
    if isinstance(descriptor, ActivationDescriptor):
        # The bound is rounded to a step of the input, and the result again to one of the output.
        is_rescaled = descriptor.function is ActivationFunction.BOUNDED_RELU and input_step != 1
        return min(0.52 + input_step / 2, NEXT_TO_NEAREST) if is_rescaled else 0
    if layer.operator.name == "Mean" and isinstance(descriptor, ReduceDescriptor):
        # GpuAcc divides in integers once for each axis, and its tests allow a step each time.
        return len(descriptor.axes_of(source[0])) + 0.5
    if layer.operator.name in ("Maximum", "Minimum") and result.dtype is DataType.INT8:
        return TRUNCATED  # CpuAcc adds a half in order to truncate, and then rounds
    return _STEPS.get(layer.operator.name, 0)
