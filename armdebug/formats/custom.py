"""A model's custom operators, which users map to operators of their own."""

from workloads.errors import require
from workloads.ops import OPERATORS

#: For each TFLite custom code or ONNX `domain.OpType`, the name of the operator that runs it.
CUSTOM_OPERATORS: dict[str, str] = {}


def register_custom_operator(code: str, operator: str, *, replace: bool = False) -> None:
    """Read each node of a model that has this `code` as one layer of `operator`.

    `code` is a TFLite custom code, or for ONNX the domain and the type: `"com.example.Softcap"`.
    `operator` is a name that was given to `workloads.operator`. The node's inputs become the
    layer's, and its options or attributes become the descriptor's fields of the same names.
    A code that is taken is refused, unless `replace` is true.
    """
    require(operator in OPERATORS, f"{code}: there is no operator {operator!r}")
    require(
        replace or code not in CUSTOM_OPERATORS,
        f"{code} is already read as {CUSTOM_OPERATORS.get(code)}: give replace=True to change that",
    )
    CUSTOM_OPERATORS[code] = operator
