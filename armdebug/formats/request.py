"""What one reading of a model is for, and what it may ask of the inference that it is for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from armdebug.formats.refusals import Refusals, SampleShape, Shapes
from armdebug.graph.evaluation import evaluate, is_known, is_random, known_value
from armdebug.graph.network import Inference, Layer, Slot
from armdebug.graph.open_shapes import OpenShape
from workloads.errors import Error, require
from workloads.tensor import Array, Shape


class NotYetKnownError(Error):
    """A node's shapes follow from values that are not at hand. A StandIn holds its place."""


@dataclass
class Request:
    shapes: Shapes = ()
    inference: Inference | None = None
    #: Whether the reference runtime may run the nodes that we have no workload for.
    may_borrow: bool = True
    refusals: Refusals = field(default_factory=Refusals)
    #: These three become the network's `Fit`.
    open_inputs: Mapping[int, OpenShape] = field(default_factory=dict)
    asked_values: dict[tuple[str, int], Array | None] = field(default_factory=dict)
    asked_shapes: dict[tuple[str, int], Shape | None] = field(default_factory=dict)
    #: How often `value` had to turn to the inference.
    questions: int = 0
    _computed: dict[Slot, Array] = field(default_factory=dict)

    def input_shapes(
        self, names: Sequence[str], left_open: Mapping[int, OpenShape], layers: Sequence[str] = ()
    ) -> list[Shape | None]:
        """The shape asked for each input, if any. The model leaves those at `left_open` open.

        `layers` are the inputs' names in dumps, if those are not the `names` that users give.
        """
        self.open_inputs, shapes = left_open, self.shapes
        if callable(shapes):
            layers = layers or names
            found = shapes(layers) if left_open else {}
            return [
                _completed(found.get(name, found.get(layers[n])), left_open[n])
                if n in left_open
                else None
                for n, name in enumerate(names)
            ]
        if isinstance(shapes, Mapping):
            require(
                shapes.keys() <= set(names), f"shapes for {list(shapes)}, but inputs are {names}"
            )
            return [shapes.get(name) for name in names]
        require(len(shapes) in (0, len(names)), f"{len(shapes)} shapes for the inputs {names}")
        return list(shapes) or [None] * len(names)

    def value(self, slot: Slot) -> Array:
        """The stored values that the slot has in the inference, which the network then rests on."""
        if (values := known_value(slot)) is not None:
            return values
        self.questions += 1
        if self.inference and self.inference.values:
            values = evaluate(slot, self._given, self._computed, self._may_run)
        self.asked_values[slot.layer.name, slot.index] = values
        if values is None:
            raise NotYetKnownError("its shapes depend on the inputs' values")
        return values

    def dumped_shape(self, layer: str, index: int) -> Shape | None:
        """The shape that a StandIn's output has in the dump, if there is one."""
        dumped = self.inference and self.inference.dumped_shape
        self.asked_shapes[layer, index] = dumped(layer, index) if dumped else None
        return self.asked_shapes[layer, index]

    def forget(self) -> None:
        """Let go of the inference's tensors, once the model is read."""
        self.inference = None
        self._computed.clear()

    def _given(self, slot: Slot) -> Array | None:
        assert self.inference
        assert self.inference.values
        return known_value(slot) if is_known(slot) else self.inference.values(slot)

    def _may_run(self, layer: Layer) -> bool:
        """Another run's random numbers cannot be drawn again."""
        assert self.inference
        return not (self.inference.dumped_shape and is_random(layer))


def _completed(found: Shape | None, declared: OpenShape) -> Shape | None:
    if isinstance(found, SampleShape):
        return found.of_input(declared.sizes)
    return None if found is None else declared.for_saved(found)
