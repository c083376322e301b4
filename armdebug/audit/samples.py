"""The table of cases, and how a case becomes a network with its inputs and expected outputs.

A case is a function from a `Draw` to a `Lite` or a `Direct`. Oracles lack most of our data types,
so they get the same values in a wide type, and ours must be that result, rounded once.
"""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

import numpy as np

from armdebug.audit.drawing import Draw, covering, kind_of
from armdebug.audit.oracles import litert_outputs
from armdebug.formats import load_network
from armdebug.formats.sketch import Operand, Operation, Sketch
from armdebug.formats.tflite.builder import write
from armdebug.graph.network import Network
from workloads import OPERATORS, Domain, TensorInfo
from workloads.ops import Kind

_CASES = {}


@dataclass(frozen=True)
class Case:
    name: str
    operator: str
    function: Callable
    #: The kinds of data to try. By default, all that the registry claims for the operator.
    kinds: tuple[str, ...]
    #: The type in which the oracle gets plain integers.
    whole: str = "int64"
    #: The kinds that LiteRT also runs as they are, and how many steps off its kernels may be.
    native: str = ""
    native_steps: float = 1
    #: How many roundings to the output's type the layers make.
    roundings: float = 1

    def sample(self, kind, folder, seed=0, **style):
        draw = Draw(self, kind, seed, **style)
        made = self.function(draw)
        path = Path(folder, f"{self.name}.{kind}.{seed}.tflite")
        return made if isinstance(made, Sample) else made.sample(draw, path)


def claimed_kinds(operator):
    return tuple(kind_of(*pair) for pair in OPERATORS[operator].types)


def add_case(name, operator, function, kinds=None, **traits):
    assert name not in _CASES, name
    kinds = tuple(kinds.split()) if kinds else claimed_kinds(operator)
    _CASES[name] = Case(name, operator, function, kinds, **traits)


def case(*operators, **traits):
    """Register the decorated function as a case of each operator. `traits` are `Case`'s fields."""

    def register(function):
        for operator in operators:
            add_case(f"{operator}-{function.__name__}", operator, function, **traits)
        return function

    return register


def all_cases():
    for module in pkgutil.iter_modules([str(Path(__file__).with_name("cases"))]):
        import_module(f"armdebug.audit.cases.{module.name}")
    return list(_CASES.values())


@dataclass
class Sample:
    network: Network
    inputs: list
    #: The outputs' real values, not yet rounded to their types.
    expected: list
    #: The network as a TFLite file, and its twin in the wide types.
    model: Path | None = None
    twin: Path | None = None
    twin_inputs: list = field(default_factory=list)


class Direct:
    """The case's operator with these descriptor `fields`, and an `oracle` of the inputs' values.

    `gives` has a kind for each output whose type the operator leaves open.
    """

    def __init__(self, inputs, oracle, gives=(), **fields):
        self.inputs, self.oracle, self.gives, self.fields = inputs, oracle, gives, fields

    def sample(self, draw, path):
        with np.errstate(all="ignore"):
            results = self.oracle(*(x and _wide(x, draw.case.whole) for x in self.inputs))
        expected = list(map(np.asarray, results if isinstance(results, list) else [results]))
        operator = OPERATORS[draw.case.operator]
        infos = [x and x.info for x in self.inputs]
        inferred = operator.infer(infos, operator.descriptor(**self.fields))
        kinds = self.gives or [kind_of(info.domain, info.dtype) for info in inferred]
        like = [_output(draw, self.inputs, *pair) for pair in zip(expected, kinds, strict=True)]
        network = Network()
        slots = [x and _slot(network, x) for x in self.inputs]
        for slot in network.add_layer(operator.name, *slots, like=like, **self.fields).outputs:
            network.output(f"output{slot.index}", slot)
        return Sample(network, [x.stored for x in _fed(self.inputs)], expected)


class Lite:
    """A model of one TFLite operator, whose oracle is LiteRT. Arrays are constant inputs.

    `gives` has an entry for each output: `None` for the data's type, a kind, or a `TensorInfo`.
    """

    kernels = "BUILTIN_REF"

    def __init__(self, builtin, inputs, options=None, gives=(None,), **fields):
        self.builtin, self.inputs, self.gives = builtin, inputs, gives
        self.options, self.fields = options, fields

    def sample(self, draw, path):
        twin, whole = path.with_suffix(".twin.tflite"), draw.case.whole
        widened = [_widened(x, whole) if isinstance(x, Operand) else x for x in self.inputs]
        wide = "float32" if draw.is_real else "bool" if draw.kind == "bool" else whole
        types = [kind if isinstance(kind, str) else wide for kind in self.gives]
        self.twin()._write(twin, widened, [TensorInfo((), _unquantized(kind)) for kind in types])
        twin_inputs = [x.stored for x in _fed(widened)]
        expected = litert_outputs(twin, twin_inputs, kernels=self.kernels)
        outputs = [
            kind.with_shape(values.shape)
            if isinstance(kind, TensorInfo)
            else _output(draw, self.inputs, values, kind or draw.kind)
            for values, kind in zip(expected, self.gives, strict=True)
        ]
        self._write(path, self.inputs, outputs)
        inputs = [x.stored for x in _fed(self.inputs)]
        return Sample(load_network(path), inputs, expected, path, twin, twin_inputs)

    def twin(self):
        """The operator that does the same to wide types."""
        return self

    def _write(self, path, inputs, outputs):
        sources = [x if x is None or isinstance(x, Operand) else Operand.of(x) for x in inputs]
        results = [Operand(np.empty(0), info) for info in outputs]
        fields = dict(self.fields)
        version = fields.pop("version", 1)
        operation = Operation(self.builtin, sources, results, fields, self.options, version)
        path.write_bytes(write(Sketch([operation], results)))


def int32(values):
    return np.array(values, np.int32)


def _unquantized(kind):
    return "float32" if kind.startswith("q") else kind


def _fed(inputs):
    return [x for x in inputs if isinstance(x, Operand) and not x.constant]


def _wide(x, whole):
    return x.real.astype(whole) if x.is_data and x.info.domain is Domain.INTEGER else x.real


def _widened(x, whole):
    values = _wide(x, whole)
    return Operand(values, TensorInfo(values.shape, values.dtype), x.constant)


def _output(draw, inputs, values, kind):
    """Moves keep their input's quantization. Otherwise it is fitted to the values."""
    data = [x for x in inputs if isinstance(x, Operand) and x.is_data]
    if data and kind == draw.kind and OPERATORS[draw.case.operator].kind is Kind.MOVE:
        return data[0].info.with_shape(values.shape)
    finite = values[np.isfinite(values)].astype(float)
    return covering(values.shape, kind, finite.min(initial=0), finite.max(initial=0), draw.rng)


def _slot(network, x):
    if x.constant:
        return network.constant(x.stored, x.info.quantization)
    return network.input(f"input{len(network.inputs)}", x.shape, x.info.dtype, x.info.quantization)
