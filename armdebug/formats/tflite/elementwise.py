"""TFLite's elementwise operators, activations and conversions."""

from functools import partial

from armdebug.formats.tflite.operation import ACTIVATIONS, Operation, Row, plain
from armdebug.graph.network import CONSTANT, Slot
from workloads.ops.activation import ActivationDescriptor
from workloads.tensor import DataType, Domain

#: Operators with no options whose layers are named after our operator.
_PLAIN = {
    "MAXIMUM": "Maximum",
    "MINIMUM": "Minimum",
    "POW": "Power",
    "SQUARED_DIFFERENCE": "SquaredDifference",
    "PRELU": "Prelu",
    "FLOOR_MOD": "FloorMod",
    "ATAN2": "Atan2",
    "EQUAL": "Equal",
    "NOT_EQUAL": "NotEqual",
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LESS": "Less",
    "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "LogicalAnd",
    "LOGICAL_OR": "LogicalOr",
    "LOGICAL_NOT": "LogicalNot",
    "BITWISE_XOR": "BitwiseXor",
    "RIGHT_SHIFT": "RightShift",
    "SELECT_V2": "Select",
    "ABS": "Abs",
    "NEG": "Neg",
    "SIGN": "Sign",
    "SQUARE": "Square",
    "CEIL": "Ceil",
    "FLOOR": "Floor",
    "ROUND": "Round",
    "SQRT": "Sqrt",
    "RSQRT": "Rsqrt",
    "EXP": "Exp",
    "LOG": "Log",
    "SIN": "Sin",
    "COS": "Cos",
    "CAST": "Cast",
    "QUANTIZE": "Quantize",
}


def arithmetic(operator: str, op: Operation) -> Slot:
    return op.activated(plain(operator, op))


def floor_div(op: Operation) -> Slot:
    """Arm NN follows a real quotient with a Floor of the same name, so dumps have both."""
    quotient = plain("FloorDiv", op)
    return op.add("Floor", quotient) if quotient.info.domain in Domain.REAL else quotient


def add_n(op: Operation) -> Slot:
    total = op.input(0)
    for position in range(1, len(op.input_tensors) - 1):
        total = op.add("Addition", total, op.input(position), name=f"{op.name()}:{position}")
    return op.add("Addition", total, op.input(max(len(op.input_tensors) - 1, 1)))


def select(op: Operation) -> Slot:
    """A condition with one axis picks whole rows."""
    condition, x = op.input(0), op.input(1)
    if condition.info.rank == 1 < x.info.rank:
        condition = op.reshaped(condition, (*condition.info.shape, *[1] * (x.info.rank - 1)))
    return op.add("Select", condition, x, op.input(2))


def activation(name: str, descriptor: ActivationDescriptor) -> Row:
    return Row(f"Activation:{name}", partial(plain, "Activation", descriptor=descriptor))


def leaky_relu(op: Operation) -> Slot:
    return plain("Activation", op, function="LeakyReLu", a=op.options.alpha)


def gelu(op: Operation) -> Slot:
    return plain("Activation", op, function="GeluTanh" if op.options.approximate else "Gelu")


def dequantize(op: Operation) -> Slot:
    """As in Arm NN, a constant is converted once, and the layer vanishes."""
    is_stored = op.graph.is_constant(op.tensor(0)) or op.input(0).layer.operator is CONSTANT
    if is_stored and op.output_infos[0].dtype is DataType.FLOAT32:
        return op.real_constant(0, DataType.FLOAT32)
    return plain("Dequantize", op)


def densify(op: Operation) -> Slot:
    """Reading a sparse constant already fills in its zeros."""
    return op.graph.constant(op.tensor(0), op.value(0))


ROWS = {
    **{kind: Row(name, partial(plain, name)) for kind, name in _PLAIN.items()},
    "ADD": Row("Add", partial(arithmetic, "Addition"), "AddOptions"),
    "SUB": Row("Sub", partial(arithmetic, "Subtraction"), "SubOptions"),
    "MUL": Row("Mul", partial(arithmetic, "Multiplication"), "MulOptions"),
    "DIV": Row("Div", partial(arithmetic, "Division"), "DivOptions"),
    "FLOOR_DIV": Row("FloorDiv", floor_div),
    "ADD_N": Row("AddN", add_n),
    "SELECT": Row("Select", select),
    **{name: activation(name, descriptor) for name, descriptor in ACTIVATIONS.items()},
    "RELU_0_TO_1": activation("RELU_0_TO_1", ActivationDescriptor("BoundedReLu", 1, 0)),
    "LOGISTIC": activation("SIGMOID", ActivationDescriptor("Sigmoid")),
    "HARD_SWISH": activation("HARDSWISH", ActivationDescriptor("HardSwish")),
    "ELU": activation("ELU", ActivationDescriptor("Elu")),
    "LEAKY_RELU": Row("Activation:LEAKYRELU", leaky_relu, "LeakyReluOptions"),
    "GELU": Row("Activation:GELU", gelu, "GeluOptions"),
    "DEQUANTIZE": Row("Dequantize", dequantize),
    "DENSIFY": Row("Densify", densify),
}
