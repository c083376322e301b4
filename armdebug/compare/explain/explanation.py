"""From the first tensor that is wrong to the culprit: its name, span, cause and place."""

import numpy as np

from armdebug.compare.explain.causes import Inquiry
from armdebug.compare.explain.hypotheses.hypothesis import input_names
from armdebug.compare.explain.overflows import overflows
from armdebug.compare.explain.where import locate, locate_non_finite, spelled
from armdebug.compare.findings import Advice
from armdebug.compare.replay.estimate import Estimate, rounded
from armdebug.compare.replay.judgement import Judgement, excess
from armdebug.compare.replay.operation import Operation
from armdebug.compare.replay.precision import FLOAT16_MAX, to_float16
from armdebug.compare.replay.replay import Replay
from armdebug.compare.report import Fault, LayerReport
from armdebug.compare.walk.inference import TensorRef
from armdebug.compare.walk.span import Span, is_replayed, read_actual, read_expected
from armdebug.formats.format import format_named
from armdebug.graph.network import CONSTANT, Layer, Network
from workloads.ops import Kind
from workloads.ops.window import DataLayout
from workloads.tensor import Array, DataType, Shape


def explain(ref: TensorRef, judgement: Judgement, row: LayerReport) -> Fault:
    span = Span(ref) if is_replayed(ref) else None
    blamed, cause, index = span and span.last, None, None
    if judgement.is_non_finite:
        actual = read_actual(ref)
        where, index = locate_non_finite(actual, row.inference)
        cause, remark = _why_non_finite(ref, span, actual, index)
        where += remark
    elif judgement.metrics is None:
        assert ref.record
        where = f"Its shape is {list(ref.record.shape)}, not {list(ref.slot.info.shape)}."
    elif span is None and row.read_expected and row.read_actual and row.own_error is None:
        sides = row.read_expected(), row.read_actual()  # it cannot be replayed, but differs
        where, index = locate(sides[0] != sides[1], *sides, row.info, DataLayout.NHWC)
    elif span:
        dumped = ref.walk.recall(ref.slot)
        assert dumped
        inquiry, layout = Inquiry(span, dumped), layout_near(span.layers, _network(ref))
        where, index = locate(inquiry.wrong, inquiry.expected, dumped.values, row.info, layout)
        if found := inquiry.cause():
            blamed, cause = found.operation or blamed, found.sentence
    else:
        where, index, cause = _explain_copy(ref)
    name = _name(ref, span, blamed) if span and blamed else row.name
    return Fault(
        name=name,
        slot=row.slot,
        inference=row.inference,
        diagnosis=cause and f"{cause[0].upper()}{cause[1:]}.",
        pattern=where,
        remedy=_remedy(cause or ""),
        span=_span(ref, span, name) if span else (),
        row=row,
        index=index,
        read_evidence=(lambda: Span(ref).evidence()) if span else None,
    )


def _remedy(cause: str) -> Advice | None:
    if cause.endswith("the kernel is right"):
        return Advice.GUARD_INPUT
    return Advice.KEEP_FLOAT32 if cause.endswith("layer in float32") else None


def layout_near(layers: tuple[Layer, ...], network: Network | None) -> DataLayout:
    """Which axis of an image holds its channels."""
    usual = (
        format_named(network.model.format).layout if network and network.model else DataLayout.NHWC
    )
    layouts = (getattr(layer.descriptor, "layout", None) for layer in reversed(layers))
    return next(filter(None, layouts), usual)


def _names_nodes(network: Network | None) -> bool:
    return bool(network and network.model and format_named(network.model.format).names_nodes)


def _network(ref: TensorRef) -> Network:
    return ref.walk.capture.directory.network


def _name(ref: TensorRef, span: Span, blamed: Operation) -> str:
    """The name by which the model's file and Arm NN know the blamed step's operator."""
    layer, network = blamed.layer, _network(ref)
    if layer.node is None:
        return layer.name
    if _names_nodes(network):  # a node's last layer has its name
        whole = (x for x in span.layers if x.node == layer.node and x.outputs[0].tensor)
        return next(whole, layer).name
    is_dumped = any(slot in ref.walk.alignment.records for slot in blamed.outputs)
    scope = span.layers if is_dumped else network.layers
    working = (x for x in scope if x.node == layer.node and x.operator.name != "Reshape")
    return next(working, layer).name


def _span(ref: TensorRef, span: Span, name: str) -> tuple[str, ...]:
    absorbed, nodes = ref.walk.alignment.absorbed, {layer.node for layer in span.layers}
    is_one_node = _names_nodes(_network(ref)) and len(nodes) == 1  # a device knows no parts of it
    if len(span.layers) == 1 or is_one_node or all(layer in absorbed for layer in span.layers):
        return ()
    names = [layer.name for layer in span.layers]
    return tuple(dict.fromkeys(names if name in names else [name, *names]))


def _explain_copy(ref: TensorRef) -> tuple[str, Shape, str | None]:
    """A constant that is not the model's, or a converter that does not convert."""
    slot, actual, expected = ref.slot, read_actual(ref), read_expected(ref)
    precision = DataType.FLOAT16 if ref.walk.capture.is_float16 else DataType.FLOAT32
    wrong = excess(Estimate(expected), Estimate(actual, printed=True), slot.info, precision) > 1
    wrong = wrong if wrong.any() else actual != expected
    where, index = locate(wrong, expected, actual, slot.info, layout_near((), _network(ref)))
    if ref.is_copy or slot.layer.operator is not CONSTANT:
        return where, index, None
    for reader in ref.walk.capture.directory.readers[slot][:1]:
        role = input_names(Operation.of(reader))[reader.inputs.index(slot)]
        if role == "bias" and not actual.any():
            return where, index, f"the bias of {reader.name} is missing: the device holds zeros"
        where = f"This constant, the {role} of {reader.name}, is not the model's. {where}"
    return where, index, None


def _why_non_finite(
    ref: TensorRef, span: Span | None, actual: Array, index: Shape
) -> tuple[str | None, str]:
    """The cause if a replay shows one, and a remark to follow the place."""
    made, replay = spelled(actual[index]), span and span.replay()
    if replay is None and not ref.is_copy and ref.slot.layer.operator is not CONSTANT:
        return None, ""
    right = replay.results[ref.slot.index].values if replay else read_expected(ref)
    if np.isfinite(right[index]) and to_float16(right)[index] == actual[index]:
        sizes = f"{spelled(abs(right[index]))} > {spelled(FLOAT16_MAX)}"
        return f"it overflows float16 ({sizes}): keep this layer in float32", ""
    if replay is None:
        return None, ""
    if not np.isfinite(rounded(right, ref.slot.info, replay.operation.precision)[index]):
        return _from_inputs(replay, index, made), ""
    fits = f"though the right result, {spelled(right[index])}, fits"
    if inputs := _threshold(replay, ~np.isfinite(actual)):
        return f"it makes {made} of every input {inputs}, {fits}", ""
    for what, dtype, values in overflows(replay):
        if np.array_equal(np.isfinite(values), np.isfinite(actual)):
            advice = ": keep this layer in float32" * (dtype is DataType.FLOAT16)
            return f"{what}, {fits}{advice}", ""
    return None, f" The layer makes {made} there {fits}."


def _from_inputs(replay: Replay, index: Shape, made: str) -> str:
    """The replay agrees, so the kernel is right and its input is at fault."""
    operation, shape = replay.operation, replay.operation.outputs[0].info.shape
    what = str(getattr(operation.descriptor, "function", operation.operator.name))
    if operation.operator.kind is not Kind.POINTWISE:
        return f"{what} of the input's values is {made} on CpuRef too: the kernel is right"
    given = [spelled(np.broadcast_to(x.values, shape)[index]) for x in replay.inputs if x]
    values = f"the input's value{'s' * (len(given) > 1)}, {' and '.join(given)},"
    return f"{what} of {values} is {made} on CpuRef too: the kernel is right"


def _threshold(replay: Replay, bad: Array) -> str | None:
    """For a function of one tensor, the inputs that go wrong, if they are all the large ones."""
    given = [x.values for x in replay.inputs if x]
    if replay.operation.operator.kind is not Kind.POINTWISE or len(given) != 1 or bad.all():
        return None
    # By chance, k elements of n are the k largest once in n-choose-k times.
    if np.count_nonzero(bad) < 2 or (np.count_nonzero(~bad) < 2 and bad.size < 20):
        return None
    x = given[0]
    if x[bad].min() > x[~bad].max():
        return f"from {spelled(x[bad].min())} up"
    if x[bad].max() < x[~bad].min():
        return f"from {spelled(x[bad].max())} down"
    return (
        f"of size {spelled(abs(x[bad]).min())} or more"
        if abs(x[bad]).min() > abs(x[~bad]).max()
        else None
    )
