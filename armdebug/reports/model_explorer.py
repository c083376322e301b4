"""A comparison as node data, which Google's Model Explorer lays over the model's graph."""

import json
import logging

from armdebug.compare.report import LayerReport, Status
from armdebug.graph.network import Network, Node
from armdebug.reports.description import Description
from armdebug.reports.severity import severity

log = logging.getLogger(__name__)

#: Stands for infinity, which JSON lacks.
_LARGEST = 1e9
_RIGHT = {"bgColor": "#dcefe2", "textColor": "#000000"}
_WRONG = {"bgColor": "#b3261e", "textColor": "#ffffff"}


def to_model_explorer(report: Description) -> str:
    """Each output tensor's error over its tolerance, in the inference where that is worst."""
    if report.network is None:
        log.warning("Model Explorer needs the tensors' names, which come from the model: add -m")
    node_outputs = _node_outputs(report.network)
    worst: dict[str, tuple[bool, float]] = {}
    for row in report.layers:
        if (ratio := severity(row)) is not None:
            name = _tensor_name(row, node_outputs)
            found = row.status is Status.DIFFERENT, float(f"{min(ratio, _LARGEST):.4g}")
            worst[name] = max(found, worst.get(name, found))
    content = {
        "results": {
            name: {"value": value, **(_WRONG if is_fault else _RIGHT)}
            for name, (is_fault, value) in worst.items()
        },
        "thresholds": [{"value": 1, **_RIGHT}, {"value": _LARGEST, **_WRONG}],
        "hideAggregatedStats": ["sum", "avg"],
    }
    return json.dumps(content, indent=1)


def _node_outputs(network: Network | None) -> dict[Node, str]:
    """The name of the last tensor that each of the model's operators writes."""
    return {
        layer.node: slot.tensor[1]
        for layer in (network.layers if network else ())
        for slot in layer.outputs
        if layer.node and slot.tensor and layer.inputs
    }


def _tensor_name(row: LayerReport, node_outputs: dict[Node, str]) -> str:
    """A layer inside an operator, such as a convolution before its ReLU, counts as all of it."""
    if row.tensor and row.tensor.tensor:
        return row.tensor.tensor[1]
    node = row.tensor and row.tensor.layer.node
    return node_outputs.get(node, row.name) if node else row.name
