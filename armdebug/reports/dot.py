"""A network as a Graphviz graph."""

from dataclasses import fields

from armdebug.graph.network import Layer, Network
from armdebug.reports.notices import printable

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def network_dot(network: Network) -> str:
    nodes = {layer: f"layer{number}" for number, layer in enumerate(network.layers)}
    lines = ["digraph Optimized {", "    node [shape=box];"]
    edges = [(slot, nodes[layer]) for layer in network.layers for slot in layer.inputs if slot]
    lines += [f"    {node} [label={_label(*_about(layer))}];" for layer, node in nodes.items()]
    for number, (name, slot) in enumerate(network.outputs.items()):
        lines.append(f"    output{number} [label={_label(name, 'Output')}];")
        edges.append((slot, f"output{number}"))
    lines += [
        f"    {nodes[slot.layer]} -> {target} [label={_label(str(slot.info))}];"
        for slot, target in edges
    ]
    return "\n".join([*lines, "}\n"])


def _about(layer: Layer) -> list[str]:
    """The layer's name and kind, and the parameters that are not at their defaults."""
    values = ((field, getattr(layer.descriptor, field.name)) for field in fields(layer.descriptor))
    changed = [f"{field.name}: {value}" for field, value in values if value != field.default]
    kind = layer.operator.name
    return [layer.name, f"{kind} on {layer.backend}" if layer.inputs else kind, *changed]


def _label(*lines: str) -> str:
    return '"' + "\\n".join(printable(line).translate(_ESCAPES) for line in lines) + '"'
