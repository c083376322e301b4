"""Quantization as ONNX has it: ties go to even, and scales belong to operators, not to tensors."""

from workloads.errors import require
from workloads.ops.elementwise import broadcast
from workloads.ops.matrix import BatchMatMulDescriptor, batch_mat_mul
from workloads.ops.operator import Descriptor, Kind, operator
from workloads.ops.traits import Trait
from workloads.tensor import DataType, Domain, TensorInfo

_INTEGERS = Domain.QUANTIZED | Domain.INTEGER


@operator(
    "QuantizeLinear",
    takes=Domain.FLOAT,
    gives=Domain.QUANTIZED,
    kind=Kind.POINTWISE,
    per_axis=("output",),
    traits=Trait.PLAIN,
)
def quantize_linear(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """Quantize, but with ties rounded to even."""
    return input


@operator("DynamicQuantizeLinear", takes=Domain.FLOAT)
def dynamic_quantize_linear(_: Descriptor, input: TensorInfo) -> list[TensorInfo]:
    """Plain bytes that span the input's range and zero, then their scale and their offset."""
    return [TensorInfo(input.shape, DataType.UINT8), TensorInfo(()), TensorInfo((), DataType.UINT8)]


@operator(
    "Reinterpret",
    takes=_INTEGERS,
    gives=_INTEGERS,
    per_axis=("input", "output"),
    traits=Trait.KEEPS_BYTES,
)
def reinterpret(_: Descriptor, input: TensorInfo) -> TensorInfo:
    """The same stored integers, under the output's quantization or none."""
    return input


@operator(
    "MatMulInteger", takes=Domain.INTEGER, only=(DataType.UINT8, DataType.INT8), kind=Kind.SUM
)
def mat_mul_integer(
    _: Descriptor,
    input1: TensorInfo,
    input2: TensorInfo,
    offset1: TensorInfo | None = None,
    offset2: TensorInfo | None = None,
) -> TensorInfo:
    """BatchMatMul of bytes less their offsets, which may vary by row and by column in turn."""
    output = batch_mat_mul(BatchMatMulDescriptor(), input1, input2)
    rows, columns = (*input1.shape[:-1], 1), (*input2.shape[:-2], 1, input2.shape[-1])
    for factor, offset, shape in ((input1, offset1, rows), (input2, offset2, columns)):
        require(factor.dtype in (DataType.UINT8, DataType.INT8), f"{factor} is not 8-bit")
        require(
            not offset
            or offset.with_shape(broadcast(offset.shape, shape)) == factor.with_shape(shape),
            f"the offset {offset} does not fit {factor}",
        )
    return output
