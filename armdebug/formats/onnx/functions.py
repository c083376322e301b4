"""Operators that ONNX defines by a function: a body of simpler nodes, which take their place."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import onnx
from onnx import checker, helper, shape_inference

from armdebug.formats.onnx.file import domain_of, kind_of
from armdebug.formats.onnx.graph import Value
from armdebug.formats.onnx.operation import Operation, Row
from armdebug.formats.onnx.writing import type_proto
from workloads.errors import InvalidArgumentError, require


def has_body(op: Operation) -> bool:
    schema: Any = None if domain_of(op.proto) else op.schema
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def inline(rows: Mapping[str, Row], op: Operation) -> list[Value | None]:
    body = onnx.FunctionProto.FromString(_body(op))
    op.ignore(*(attribute.name for attribute in op.proto.attribute))
    inputs = [*op.proto.input, *[""] * len(body.input)]
    scope = _Scope(rows, op, body, dict(zip(body.input, inputs, strict=False)))
    scope.read(body.node)
    return [scope.value(name) if op.wants(n) else None for n, name in enumerate(body.output)]


class _Scope:
    """Reads a body's nodes, under tensor names that the rest of the graph does not use."""

    def __init__(
        self,
        rows: Mapping[str, Row],
        op: Operation,
        body: onnx.FunctionProto,
        inputs: dict[str, str],
    ):
        self._rows, self._op = rows, op
        self._names = {"": "", **inputs}
        self._opsets = op.opsets | {domain_of(opset): opset.version for opset in body.opset_import}

    def value(self, name: str) -> Value:
        require(self._names.get(name), f"its definition lacks {name}")
        return self._op.graph.value(self._names[name])

    def read(self, nodes: Iterable[onnx.NodeProto]) -> None:
        graph = self._op.graph
        for node in nodes:
            op = Operation(graph, self._bound(node), self._op.name, self._op.node, self._opsets)
            try:
                values = op.build(self._row(op))
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"it needs {node.op_type}: {error.args[0]}") from None
            for name, value in zip(node.output, values, strict=True):
                if name and value is not None:
                    self._names[name] = graph.free_name(f"{self._op.name}:{name}")
                    graph.bind(self._names[name], value, dumpable=False)

    def _row(self, op: Operation) -> Row:
        if op.proto.op_type == "If":
            return self._branch
        if row := self._rows.get(kind_of(op.proto)):
            return row
        require(has_body(op), "it is not supported")
        return lambda op: inline(self._rows, op)

    def _branch(self, op: Operation) -> list[Value]:
        """An If in a function chooses by shapes, so only the branch that it takes is read."""
        otherwise, then = op["else_branch"], op["then_branch"]
        chosen = then if np.all(op.value(0)) else otherwise
        self.read(chosen.node)
        return [self.value(output.name) for output in chosen.output]

    def _bound(self, node: onnx.NodeProto) -> onnx.NodeProto:
        """The node with the caller's tensors and attributes filled in."""
        assert self._op.schema
        given = {name: known.default_value for name, known in self._op.schema.attributes.items()}
        given |= {attribute.name: attribute for attribute in self._op.proto.attribute}
        inputs = [self._names[name] for name in node.input]
        bound = helper.make_node(node.op_type, inputs, node.output, domain=node.domain)
        for attribute in node.attribute:
            source = given[attribute.ref_attr_name] if attribute.ref_attr_name else attribute
            if source.type:
                bound.attribute.append(source)
                bound.attribute[-1].name = attribute.name
        return bound


def _body(op: Operation) -> bytes:
    schema: Any = op.schema
    versions = schema.function_opset_versions or schema.context_dependent_function_opset_versions
    version = max((version for version in versions if version <= op.version), default=versions[0])
    if schema.has_function:
        return bytes(schema.get_function_with_opset_version(version))
    types = [
        type_proto(op.argument(position)).SerializeToString() if op.has(position) else b""
        for position in range(len(op.proto.input))
    ]
    node = op.proto.SerializeToString()
    try:
        content = schema.get_context_dependent_function_with_opset_version(version, node, types)
    except (RuntimeError, checker.ValidationError, shape_inference.InferenceError) as error:
        raise InvalidArgumentError(str(error)) from None
    require(content, "ONNX defines no function for these inputs and attributes")
    return bytes(content)
