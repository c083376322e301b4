"""From a tensor that is wrong to its fault: the layer's name, the span, the cause and the place."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from armdebug.compare.explain.causes import Bias, Cause, Input, Memory, Overflow
from armdebug.compare.explain.inquiry import find_cause
from armdebug.compare.explain.patterns import CHANCE, locate, locate_non_finite
from armdebug.compare.explain.symptom import Symptom, pointwise_inputs
from armdebug.compare.explain.where import NonFinite, Where, WrongShape, number
from armdebug.compare.replay.estimate import Estimate, excess, rounded
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import to_float16
from armdebug.compare.report import Fault, LayerReport
from armdebug.compare.walk.inference import TensorRef
from armdebug.compare.walk.span import Span, is_replayed, read_actual, read_expected
from armdebug.formats.format import format_named
from armdebug.graph.network import Layer, Network
from workloads.ops import Trait
from workloads.ops.window import DataLayout
from workloads.tensor import DataType

#: Stray memory leaves a NaN or two in a small tensor, but seldom this many. A range of inputs that
#: gives them all then needs only to be less likely than this to be an accident.
MANY_NON_FINITE, NON_FINITE_CHANCE = 4, 0.1
#: Where a tensor is wrong, why, and in which layer of its span if that is known.
_Explanation = tuple[Where, Cause | None, Operation | None]


def explain(
    ref: TensorRef, judgement: Judgement, row: LayerReport, hints: Collection[Cause] = ()
) -> Fault:
    """`hints` are the causes that other layers of the run have, which are tried first."""
    span = Span(ref) if is_replayed(ref) else None
    layout = layout_near(span.layers if span else (), _network(ref))
    found: _Explanation
    if judgement.is_non_finite:
        found = _explain_non_finite(ref, span, layout, hints)
    elif judgement.metrics is None:
        assert ref.record
        found = WrongShape(ref.record.shape, ref.slot.info.shape), None, None
    elif span:
        symptom = _symptom(span, layout)
        where = locate(symptom.wrong, symptom.expected, symptom.actual, row.info, layout)
        found = where, *find_cause(span, symptom, hints)
    elif row.read_expected and row.read_actual and row.own_error is None:
        sides = row.read_expected(), row.read_actual()  # it cannot be replayed, but differs
        found = locate(sides[0] != sides[1], *sides, row.info, layout), None, None
    else:
        found = _explain_copy(ref, layout)
    pattern, cause, blamed = found
    name = _name(ref, span, blamed or span.last) if span else row.name
    return Fault(
        name=name,
        slot=row.slot,
        inference=row.inference,
        diagnosis=cause,
        pattern=pattern,
        span=_span(ref, span, name) if span else (),
        row=row,
        index=pattern.index,
        read_evidence=(lambda: Span(ref).evidence()) if span else None,
    )


def layout_near(layers: tuple[Layer, ...], network: Network | None) -> DataLayout:
    """Which axis of an image holds its channels."""
    usual = (
        format_named(network.model.format).layout if network and network.model else DataLayout.NHWC
    )
    layouts = (getattr(layer.descriptor, "layout", None) for layer in reversed(layers))
    return next(filter(None, layouts), usual)


def _symptom(span: Span, layout: DataLayout) -> Symptom:
    dumped = span.ref.walk.recall(span.slot)
    assert dumped
    return Symptom(span.ref, span.replay(bounded=True), dumped, layout)


def _explain_copy(ref: TensorRef, layout: DataLayout) -> _Explanation:
    """A constant that is not the model's, or a converter that does not convert."""
    slot, actual, expected = ref.slot, read_actual(ref), read_expected(ref)
    precision = DataType.FLOAT16 if ref.walk.run.is_float16 else DataType.FLOAT32
    wrong = excess(Estimate(expected), Estimate(actual, printed=True), slot.info, precision) > 1
    where = locate(
        wrong if wrong.any() else actual != expected, expected, actual, slot.info, layout
    )
    readers = ref.walk.run.index.readers[slot]
    if ref.is_copy or not (slot.layer.is_constant and readers):
        return where, None, None
    reader = readers[0]
    index, name = reader.inputs.index(slot), reader.name or reader.operator.name
    role = reader.operator.input_names(len(reader.inputs))[index]
    if role == "bias" and not actual.any():
        return where, Cause(Bias.CONSTANT_ZEROED, role, right=name), None
    if index in dict(reader.operator.state) and not expected.any():
        return where, Cause(Memory.STATE_NOT_CLEARED, role, right=name), None
    return replace(where, constant=(role, name)), None, None


def _explain_non_finite(
    ref: TensorRef, span: Span | None, layout: DataLayout, hints: Collection[Cause]
) -> _Explanation:
    actual = read_actual(ref)
    where = locate_non_finite(actual, ref.walk.inference, layout)
    if span is None and not (ref.is_copy or ref.slot.layer.is_constant):
        return where, None, None
    results = span.replay().results[ref.slot.index].values if span else read_expected(ref)
    right = results[where.index]
    if np.isfinite(right) and to_float16(right) == actual[where.index]:
        return where, Cause(Overflow.RESULT, used=DataType.FLOAT16, right=float(abs(right))), None
    if span is None:
        return where, None, None
    stored = rounded(results, ref.slot.info, span.last.precision)[where.index]
    if not np.isfinite(stored):
        is_right = span.replay().has_finite_inputs or number(stored) == where.actual
        return where, _outside_domain(span, where) if is_right else None, None
    symptom = _symptom(span, layout)
    cause, blamed = find_cause(span, symptom, hints)
    if cause and not isinstance(cause.mistake, Overflow):
        return where, cause, blamed
    chance = NON_FINITE_CHANCE if cause or where.count >= MANY_NON_FINITE else CHANCE
    if bad_inputs := symptom.bad_inputs(~np.isfinite(actual), chance):
        ranged = Cause(Input.NON_FINITE_IN_RANGE, "", where.actual, float(right), bad_inputs, cause)
        return where, ranged, blamed
    if cause:
        return where, replace(cause, right=float(right)), blamed
    return replace(where, expected=float(right)), None, None


def _outside_domain(span: Span, where: NonFinite) -> Cause:
    """The replay agrees, so the kernel is right and its input is at fault."""
    operation, shape = span.last, span.slot.info.shape
    function = str(getattr(operation.descriptor, "function", operation.operator.name))
    inputs = pointwise_inputs(span.replay(), shape).values()
    given = tuple(number(x[where.index]) for x in inputs)
    return Cause(Input.OUTSIDE_DOMAIN, function, given, where.actual)


def _names_nodes(network: Network) -> bool:
    return bool(network.model and format_named(network.model.format).names_nodes)


def _network(ref: TensorRef) -> Network:
    return ref.walk.run.index.network


def _name(ref: TensorRef, span: Span, blamed: Operation) -> str:
    """The name by which the model's file and the device know the blamed layer's operator."""
    layer, network = blamed.layer, _network(ref)
    if layer.node is None:
        return layer.name
    if _names_nodes(network):  # a node's last layer has its name
        whole = (x for x in span.layers if x.node == layer.node and x.outputs[0].tensor)
        return next(whole, layer).name
    is_dumped = any(slot in ref.walk.alignment.records for slot in blamed.outputs)
    parts = (x for x in (span.layers if is_dumped else network.layers) if x.node == layer.node)
    return next((x for x in parts if Trait.RESHAPES not in x.operator.traits), layer).name


def _span(ref: TensorRef, span: Span, name: str) -> tuple[str, ...]:
    absorbed, nodes = ref.walk.alignment.fused, {layer.node for layer in span.layers}
    is_one_node = _names_nodes(_network(ref)) and len(nodes) == 1  # a device knows no parts of it
    if len(span.layers) == 1 or is_one_node or all(layer in absorbed for layer in span.layers):
        return ()
    names = [layer.name for layer in span.layers]
    return tuple(dict.fromkeys(names if name in names else [name, *names]))
