"""What a case gives: a way to make a network, and an oracle of its outputs.

Oracles lack most of our data types, so they get the same values in a wide type, and ours must be
that result, rounded once.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from armdebug.audit.drawing import Draw, stored_values
from armdebug.audit.oracles import OnnxNode, litert_outputs, random_inputs
from armdebug.audit.samples import Sample
from armdebug.formats import load_network
from armdebug.formats.format import format_named
from armdebug.formats.sketch import Operand, Operation, Sketch, real_values
from armdebug.formats.tflite.builder import ModelBuilder, write
from armdebug.graph.facts import kind_of
from armdebug.graph.network import Network, Slot
from workloads.ops import OPERATORS, Kind
from workloads.tensor import Array, Domain, TensorInfo

#: An output's type: `None` for that of the data, a kind, or all but the shape of an info.
Gives = str | TensorInfo | None
#: Keyword arguments that differ from one operator to the next.
Options = dict[str, Any]


class Direct:
    """The case's operator with these descriptor `fields`, and an `oracle` of the inputs' values.

    `gives` has a kind for each output whose type the operator leaves open.
    """

    format: str | None = None

    def __init__(
        self,
        inputs: Sequence[Operand | None],
        oracle: Callable[..., Any],
        gives: Sequence[str] = (),
        **fields: Any,
    ):
        self.inputs, self.oracle, self.gives, self.fields = inputs, oracle, gives, fields

    def sample(self, draw: Draw, stem: Path) -> Sample:
        with np.errstate(all="ignore"):
            results = self.oracle(*(x and _wide(x, draw.case.whole) for x in self.inputs))
        expected = list(map(np.asarray, results if isinstance(results, list) else [results]))
        operator = OPERATORS[draw.case.operator]
        infos = [x.info if x else None for x in self.inputs]
        inferred = operator.infer(infos, operator.descriptor(**self.fields))
        kinds = self.gives or [kind_of(info.domain, info.dtype) for info in inferred]
        moves = operator.kind is Kind.MOVE
        like = [
            _output(draw, self.inputs, values, kind, moves)
            for values, kind in zip(expected, kinds, strict=True)
        ]
        network = Network()
        slots = [_slot(network, x) if x else None for x in self.inputs]
        for slot in network.add_layer(operator.name, *slots, like=like, **self.fields).outputs:
            network.output(f"output{slot.index}", slot)
        return Sample(network, _fed(self.inputs), expected)


class Written(ABC):
    """An operator of a model file. It may read the results of others, which makes a chain."""

    format: str

    @abstractmethod
    def _link(self, draw: Draw) -> tuple[Sketch, list[Array]]:
        """The operator as a model of its own, and the unrounded values of its outputs."""

    def results(self, draw: Draw, are_outputs: bool = False) -> Sequence[Operand]:
        """Its outputs, for other operators to read. They may be the model's outputs too."""
        sketch, expected = self._link(draw)
        draw.links.append((sketch, expected))
        if are_outputs:
            draw.outputs.update(zip(sketch.outputs, expected, strict=True))
        return sketch.outputs

    def result(self, draw: Draw, is_output: bool = False) -> Operand:
        return self.results(draw, is_output)[0]

    def sample(self, draw: Draw, stem: Path) -> Sample:
        self.results(draw, are_outputs=True)
        operations = [step for link, _ in draw.links for step in link.operations]
        sketch, expected = Sketch(operations, list(draw.outputs)), list(draw.outputs.values())
        sample = sketched(sketch, expected, Path(f"{stem}.{self.format}"))
        sample.links = draw.links if len(draw.links) > 1 else ()
        return sample


def sketched(sketch: Sketch, expected: list[Array], path: Path) -> Sample:
    """Write the sketch in the format that the path's suffix names, and read it back."""
    path.write_bytes(format_named(path.suffix[1:]).write(sketch))
    inputs = [x.stored for x in sketch.inputs]
    return Sample(load_network(path), inputs, expected, path, sketch=sketch)


class Lite(Written):
    """A TFLite operator, whose oracle is LiteRT. Arrays are constant inputs.

    `options` names its table of options, and `gives` has an entry for each output.
    """

    format = "tflite"
    kernels = "BUILTIN_REF"

    def __init__(
        self,
        builtin: str,
        inputs: Iterable[Operand | Array | None],
        options: str | None = None,
        gives: Sequence[Gives] = (None,),
        version: int = 1,
        **fields: Any,
    ):
        self.builtin, self.options, self.gives = builtin, options, gives
        self.inputs = [Operand.of(x) if isinstance(x, np.ndarray) else x for x in inputs]
        self.version, self.fields = version, fields

    def twin(self) -> "Lite":
        """The operator that does the same to wide types."""
        return self

    def sample(self, draw: Draw, stem: Path) -> Sample:
        sample = super().sample(draw, stem)
        if not draw.varied:
            sample.twin, sample.twin_inputs = Path(f"{stem}.twin.tflite"), self._twin_inputs
            sample.twin.write_bytes(self._twin_model)
        return sample

    def _link(self, draw: Draw) -> tuple[Sketch, list[Array]]:
        whole = draw.case.whole
        widened = [_widened(x, whole) if x else None for x in self.inputs]
        wide = "float32" if draw.is_real else "bool" if draw.kind == "bool" else whole
        types = [_unquantized(kind if isinstance(kind, str) else wide) for kind in self.gives]
        blanks = [Operand(np.empty(0), TensorInfo((), dtype)) for dtype in types]
        self._twin_model = write(Sketch([self.twin()._operation(widened, blanks)], blanks))
        self._twin_inputs = _fed(widened)
        expected = litert_outputs(self._twin_model, self._twin_inputs, kernels=self.kernels)
        outputs = _results(draw, self.inputs, expected, self.gives)
        return Sketch([self._operation(self.inputs, outputs)], outputs), expected

    def _operation(self, inputs: list[Operand | None], outputs: list[Operand]) -> Operation:
        return Operation(self.builtin, inputs, outputs, self.fields, self.options, self.version)


class Onnx(Written):
    """An ONNX node, whose oracle is ONNX Runtime with no optimization.

    Quantized data goes through DequantizeLinear and QuantizeLinear, which runtimes fuse into it.
    `like` is an input whose quantization the output keeps.
    """

    format = "onnx"

    def __init__(self, node: OnnxNode, *inputs: Operand | None, like: Operand | None = None):
        self.node, self.inputs, self.like = node, inputs, like
        self._operations: list[Operation] = []

    def _link(self, draw: Draw) -> tuple[Sketch, list[Array]]:
        inputs = [self._dequantized(x) if x else None for x in self.inputs]
        expected = self.node(*(x.stored if x else None for x in inputs))
        results = [Operand(x, TensorInfo(x.shape, x.dtype)) for x in expected]
        self._operations.append(self.node.operation(inputs, tuple(results)))
        if draw.is_quantized and results[0].info.dtype.is_float:
            gives = [self.like.info if self.like else None]
            (stored,) = _results(draw, (), expected[:1], gives)
            self._convert("QuantizeLinear", results[0], stored, stored.info)
            results[0] = stored
        return Sketch(self._operations, results), expected

    def _dequantized(self, x: Operand) -> Operand:
        if not x.info.quantization:
            return x
        real = Operand(x.real, TensorInfo(x.shape))
        self._convert("DequantizeLinear", x, real, x.info)
        return real

    def _convert(self, kind: str, x: Operand, y: Operand, info: TensorInfo) -> None:
        q = info.quantization
        assert q
        scales, offsets = np.array(q.scales, np.float32), np.array(q.offsets, info.dtype.numpy)
        inputs = [x, Operand.of(scales.squeeze()), Operand.of(offsets.squeeze())]
        options = {} if q.axis is None else {"axis": q.axis}
        self._operations.append(Operation(kind, inputs, [y], options, version=self.node.opset))


@dataclass
class Built:
    """A TFLite model that LiteRT runs as it is."""

    model: ModelBuilder
    outputs: list[int] | None = None
    format: str | None = "tflite"

    def sample(self, draw: Draw, stem: Path) -> Sample:
        path = self.model.save(Path(f"{stem}.tflite"), self.outputs)
        network = load_network(path)
        inputs, infos = random_inputs(network), [slot.info for slot in network.outputs.values()]
        expected = list(map(real_values, litert_outputs(path, inputs), infos))
        return Sample(network, inputs, expected, path, path, inputs)


def int32(values: Any) -> Array:
    return np.array(values, np.int32)


def _unquantized(kind: str) -> str:
    return "float32" if kind.startswith("q") else kind


def _fed(inputs: Iterable[Operand | None]) -> list[Array]:
    return [x.stored for x in inputs if x and not x.constant]


def _wide(x: Operand, whole: str) -> Array:
    return x.real.astype(whole) if x.is_data and x.info.domain is Domain.INTEGER else x.real


def _widened(x: Operand, whole: str) -> Operand:
    values = _wide(x, whole)
    return Operand(values, TensorInfo(values.shape, values.dtype), x.constant)


def _results(
    draw: Draw, inputs: Sequence[Operand | None], expected: list[Array], gives: Sequence[Gives]
) -> list[Operand]:
    """The outputs, with the expected values rounded to their types."""
    moves = not draw.case.compound and OPERATORS[draw.case.operator].kind is Kind.MOVE
    results = []
    for values, kind in zip(expected, gives, strict=True):
        if isinstance(kind, TensorInfo):
            info = kind.with_shape(values.shape)
        else:
            info = _output(draw, inputs, values, kind or draw.kind, moves)
        results.append(Operand(stored_values(values, info), info))
    return results


def _output(
    draw: Draw, inputs: Sequence[Operand | None], values: Array, kind: str, moves: bool
) -> TensorInfo:
    """Moves keep their input's quantization. Otherwise it is fitted to the values."""
    data = [x for x in inputs if x and x.is_data]
    if data and kind == draw.kind and moves:
        return data[0].info.with_shape(values.shape)
    finite = values[np.isfinite(values)].astype(float)
    return draw.output_info(values.shape, kind, finite.min(initial=0), finite.max(initial=0))


def _slot(network: Network, x: Operand) -> Slot:
    if x.constant:
        return network.constant(x.stored, x.info.quantization)
    return network.input(f"input{len(network.inputs)}", x.shape, x.info.dtype, x.info.quantization)
