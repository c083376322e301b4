"""The layers to keep in float, as `ai-edge-quantizer` and ONNX Runtime take them."""

import json
import re
from typing import Any

from armdebug.accuracy.results import Accuracy, Scheme


def nodes_to_exclude(found: Accuracy) -> list[str]:
    """For that argument of `onnxruntime.quantization.quantize_static`."""
    return [node.name for node in found.keep_in_float.nodes if node.name]


def recipe(found: Accuracy) -> list[dict[str, Any]]:
    """For `ai_edge_quantizer.Quantizer`: the model's own scheme, and then the exceptions.

    It knows an operator by the names of its outputs, each followed by a semicolon.
    """
    plan = found.keep_in_float
    scopes = [f"{name};" for name in plan.inputs]
    scopes += ["".join(f"{name};" for name in node.outputs) for node in plan.nodes]
    exceptions = [
        {"regex": f"^{re.escape(scope)}$", "operation": "*", "algorithm_key": "no_quantize"}
        for scope in scopes
    ]
    return [_for_every_operator(found.scheme), *exceptions]


def _for_every_operator(scheme: Scheme) -> dict[str, Any]:
    granularity = "CHANNELWISE" if scheme.is_per_channel else "TENSORWISE"
    is_weight_only = not (scheme.activation_bits or scheme.is_hybrid)
    config = {
        "weight_tensor_config": _integers(scheme.weight_bits, True, granularity),
        "compute_precision": "FLOAT" if is_weight_only else "INTEGER",
        "explicit_dequantize": is_weight_only,
    }
    if bits := scheme.activation_bits:
        config["activation_tensor_config"] = _integers(bits, bits > 8, "TENSORWISE")
    algorithm = "min_max_uniform_quantize"
    return {"regex": ".*", "operation": "*", "algorithm_key": algorithm, "op_config": config}


def _integers(bits: int, is_symmetric: bool, granularity: str) -> dict[str, Any]:
    return {"num_bits": bits, "symmetric": is_symmetric, "granularity": granularity, "dtype": "INT"}


def to_keep_in_float(report: Accuracy) -> str:
    """For ONNX Runtime, the list of nodes to exclude. For `ai-edge-quantizer`, a recipe."""
    return json.dumps(
        nodes_to_exclude(report) if report.format == "onnx" else recipe(report), indent=1
    )
