"""What might mend a block. Each is tried, and the advice is the least that does nearly the best."""

from collections.abc import Mapping, Sequence

from armdebug.accuracy import results
from armdebug.accuracy.blocks import Block
from armdebug.accuracy.causes import has_fixed_range, usual_values
from armdebug.accuracy.grids import Steps
from armdebug.accuracy.results import Cause, FloatNode, LayerAccuracy, Remedy
from armdebug.accuracy.study import Study
from armdebug.accuracy.trials import Mended
from armdebug.graph.network import INPUT, Layer

#: A remedy that stays in integers is advised if it removes this share of what the best does.
_GOOD_ENOUGH = 0.8
#: Gains below this come and go with the luck of rounding.
LEAST_GAIN_DB = 0.25

Options = dict[Remedy, Mended]


def options(
    study: Study, block: Block, cause: Cause, layers: Mapping[Block, LayerAccuracy]
) -> Options:
    """The cheapest to run come first."""
    found: Options = {}
    if isinstance(cause, results.OutlierChannel):
        is_weights = cause.of_weights
    else:
        is_weights = isinstance(
            cause, results.WrongWeights | results.WrongBias | results.CoarseWeights
        )
    saturates = isinstance(cause, results.WrongBias) and cause.saturates
    if is_weights and block.weighted and block.twin and study.quantized and not saturates:
        found[results.QuantizePerChannel()] = Mended(requantized=study.positions([block]))
    if not is_weights and isinstance(block.grid, Steps) and not has_fixed_range(block):
        found |= _ranges(study, block.grid, _sharing_scale(study, block), layers)
    for chosen in ([block], _with_readers(study, block)):
        blocks = _with_inputs(study, chosen)
        if all(each.twin is not None for each in blocks) and (names := names_of(blocks)):
            found[results.KeepInFloat(names)] = Mended(floats=study.positions(blocks))
    return found


def choose(gains: Mapping[Remedy, float]) -> Remedy | None:
    """`gains` are in the order of `options`."""
    best = max(gains.values(), default=0)
    if best < LEAST_GAIN_DB:
        return None
    cheap = [remedy for remedy in gains if not isinstance(remedy, results.KeepInFloat)]
    # A later range clips some values, and must be clearly better to be worth that.
    cheap.sort(key=lambda remedy: gains[remedy] - 0.5 * list(gains).index(remedy), reverse=True)
    if cheap and _removed(gains[cheap[0]]) >= _GOOD_ENOUGH * _removed(best):
        return cheap[0]
    return next(remedy for remedy in gains if gains[remedy] >= max(best - 0.5, 0.8 * best))


def _removed(gain: float) -> float:
    """The share of the outputs' noise that a gain in decibels takes away."""
    return float(1 - 10 ** (-gain / 10))


def _ranges(
    study: Study, grid: Steps, blocks: list[Block], layers: Mapping[Block, LayerAccuracy]
) -> Options:
    """That of all the values, and that of all but the rarest."""
    listed = [layers[block] for block in blocks if block in layers]
    tensors = dict.fromkeys(b.partner.tensor[1] for b in blocks if b.partner.tensor)
    found: Options = {}
    for spans in (
        [layer.values for layer in listed],
        [usual_values(layer.histogram, 0.9999) for layer in listed],
        [usual_values(layer.histogram) for layer in listed],
    ):
        new = grid.spanning(min(low for low, _ in spans), max(high for _, high in spans))
        grids = tuple((position, new) for position in sorted(study.positions(blocks)))
        found[results.SetRange(new.bounds, tuple(tensors))] = Mended(grids=grids)
    return found


def _sharing_scale(study: Study, block: Block) -> list[Block]:
    """Kernels such as pooling and concatenation need one scale for their inputs and output."""
    found = [block]
    for each in found:
        writers = [other for other in study.blocks if other.output in each.inputs]
        for other in (*study.readers[each], *writers):
            if other not in found and other.grid == block.grid:
                found.append(other)
    return sorted(found, key=study.blocks.index)


def _with_readers(study: Study, block: Block) -> list[Block]:
    """A quantized layer rounds its input, so a result stays in float only if its readers do."""
    found = [block]
    for each in found:
        if each is block or each.is_lossless or not each.twin:
            found += [reader for reader in study.readers[each] if reader not in found]
    return sorted(found, key=study.blocks.index)


def _with_inputs(study: Study, blocks: list[Block]) -> list[Block]:
    """An input that only float layers read need not be quantized."""
    inputs = [block for block in study.blocks if block.main.operator is INPUT]
    return blocks + [x for x in inputs if study.readers[x] and {*study.readers[x]} <= {*blocks}]


def inputs_of(blocks: Sequence[Block]) -> tuple[str, ...]:
    """The tensors of the float model's inputs that are among these blocks."""
    slots = (block.partner for block in blocks if block.main.operator is INPUT)
    return tuple(slot.tensor[1] for slot in slots if slot.tensor)


def names_of(blocks: Sequence[Block]) -> tuple[str, ...]:
    """Inputs and converters are no layers of the float model."""
    return tuple(block.main.name for block in blocks if block.twin)


def nodes_of(study: Study, blocks: Sequence[Block]) -> tuple[FloatNode, ...]:
    """The operators of the float model's file that these blocks stand for."""
    wanted = {layer.node for block in blocks for layer in block.twin or () if layer.node}
    nodes: dict[object, list[Layer]] = {}
    for layer in study.floats.layers:
        if layer.node in wanted and any(slot.tensor for slot in layer.outputs):
            nodes.setdefault(layer.node, []).append(layer)
    return tuple(map(_float_node, nodes.values()))


def _float_node(layers: list[Layer]) -> FloatNode:
    first = layers[0]
    tensors = tuple(slot.tensor[1] for layer in layers for slot in layer.outputs if slot.tensor)
    is_made_up = first.node and first.name == f"{first.node.kind}:{first.node.index}"
    return FloatNode("" if is_made_up else first.name, tensors)
