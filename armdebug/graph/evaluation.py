"""Running single layers on CpuRef, outside a runtime."""

from collections.abc import Callable, Hashable, Sequence
from weakref import WeakKeyDictionary

from armdebug.graph.constants import KEPT_BYTES, Recipe
from armdebug.graph.network import INPUT, STAND_IN, Layer, Slot
from workloads.errors import InvalidArgumentError
from workloads.ops.traits import Trait
from workloads.tensor import Array, Tensor
from workloads.workload import workload_class

_READ_ONLY_SHAPES = {"Shape", "Rank"}
#: Weights are prepared by few layers, such as a Dequantize and a Transpose.
_KEY_DEPTH = 4
_is_known: WeakKeyDictionary[Layer, bool] = WeakKeyDictionary()
_kept: WeakKeyDictionary[Slot, Array] = WeakKeyDictionary()


def run_layer(layer: Layer, arrays: Sequence[Array | None]) -> list[Array]:
    """The layer's stored outputs for these stored inputs. `None` stands for zeros."""
    inputs = [slot and Tensor(slot.info) for slot in layer.inputs]
    for tensor, array in zip(inputs, arrays, strict=True):
        if tensor and array is not None:
            tensor.data = array
    outputs = [Tensor(info) for info in layer.output_infos]
    workload = workload_class("CpuRef", layer.operator)
    if workload is None:
        raise InvalidArgumentError(f"CpuRef has no {layer.operator.name} workload")
    workload(inputs, outputs, layer.descriptor, name=layer.name).execute()
    return [tensor.data for tensor in outputs]


def is_random(layer: Layer) -> bool:
    return Trait.RANDOM in layer.operator.traits_with(layer.descriptor)


def is_known(slot: Slot) -> bool:
    """Whether the slot's values follow from constants and shapes alone. It computes none."""
    pending = [slot.layer]
    while pending:  # not recursion: a chain of layers may be long
        layer = pending.pop()
        if layer in _is_known:
            continue
        sources = [source.layer for source in _sources(layer)]
        if undecided := [source for source in sources if source not in _is_known]:
            pending += [layer, *undecided]
        else:
            is_fixed = _follows_inputs(layer) and not layer.operator.stateful
            _is_known[layer] = (
                is_fixed and not is_random(layer) and all(_is_known[x] for x in sources)
            )
    return _is_known[slot.layer]


def known_value(slot: Slot) -> Array | None:
    """The slot's stored values, if they follow from constants and shapes alone."""
    if not is_known(slot):
        return None
    computed: dict[Slot, Array] = {}
    values = evaluate(
        slot, lambda s: s.layer.data if s.layer.is_constant else _kept.get(s), computed
    )
    _kept.update((s, array) for s, array in computed.items() if array.nbytes <= KEPT_BYTES)
    return values


def recipe_for(slot: Slot) -> Recipe:
    """For a slot that `is_known`: computes its values when they are needed."""

    def make() -> Array:
        values = known_value(slot)
        assert values is not None
        return values

    key = _key(slot, _KEY_DEPTH) if slot.info.nbytes > KEPT_BYTES else None
    return slot.layer.recipe or Recipe(make, key)


def _key(slot: Slot, depth: int) -> Hashable:
    """How a known slot is computed, in a form that two readings of a model share."""
    layer = slot.layer
    if layer.recipe:
        return layer.recipe.key, slot.info
    if not depth:
        return object()
    sources = tuple(source and _key(source, depth - 1) for source in layer.inputs)
    return layer.operator, layer.descriptor, slot.index, slot.info, sources


def evaluate(
    slot: Slot,
    given: Callable[[Slot], Array | None],
    computed: dict[Slot, Array],
    may_run: Callable[[Layer], bool] = lambda _: True,
) -> Array | None:
    """The slot's stored values, from the nearest slots before it for which `given` has some.

    What is computed on the way goes into `computed`, and what is there is not computed again.
    The result is None if a layer is needed that cannot be run, or that `may_run` rules out.
    """

    def find(source: Slot) -> Array | None:
        return computed[source] if source in computed else given(source)

    if (values := find(slot)) is not None:
        return values
    pending = [slot.layer]
    while pending:
        layer = pending.pop()
        if layer.outputs[0] in computed:
            continue
        if not (_follows_inputs(layer) and may_run(layer)):
            return None
        found = {source: find(source) for source in _sources(layer)}
        if missing := [source.layer for source, array in found.items() if array is None]:
            pending += [layer, *missing]
        else:
            results = run_layer(layer, [source and found.get(source) for source in layer.inputs])
            computed.update(zip(layer.outputs, results, strict=True))
    return computed[slot]


def _follows_inputs(layer: Layer) -> bool:
    """Whether the layer can be run, and needs nothing from earlier inferences."""
    return layer.operator not in (INPUT, STAND_IN) and not layer.operator.carried(layer.descriptor)


def _sources(layer: Layer) -> list[Slot]:
    """The inputs whose values matter."""
    return [] if layer.operator.name in _READ_ONLY_SHAPES else [s for s in layer.inputs if s]
