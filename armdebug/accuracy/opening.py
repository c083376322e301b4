"""Opening what `accuracy` is given."""

from collections.abc import Sequence
from os import PathLike

from armdebug.accuracy.study import Study, label
from armdebug.compare.sources import ModelSource
from armdebug.formats import load_network
from armdebug.formats.refusals import Shapes
from armdebug.graph.network import STAND_IN, Network
from armdebug.run.data.dataset import DataSet
from armdebug.run.inputs import Data, PerChannel, listed_data, read_inputs, stored_shapes
from workloads.errors import require
from workloads.tensor import Shape


def open_study(
    float_model: ModelSource,
    quantized_model: ModelSource | None,
    data: Data,
    *,
    mean: PerChannel = None,
    std: PerChannel = None,
    shapes: Sequence[Shape] = (),
    subgraph: int = 0,
) -> tuple[Study, DataSet]:
    """The data is the float model's. It may also hold the integers that the other model takes."""
    items = listed_data(data)
    floats = _open(float_model, shapes or stored_shapes(items, one_sample=True), subgraph)
    require(floats.inputs, "the model has no inputs")

    def like_floats(names: Sequence[str]) -> dict[str, Shape]:
        by_name = {name: slot.info.shape for name, slot in floats.inputs.items()}
        return dict(zip(names, by_name.values(), strict=False)) | by_name

    quantized = None
    if quantized_model is not None:
        quantized = _open(quantized_model, shapes or like_floats, subgraph)
    study = Study(floats, quantized)
    names = {slot: name for name, slot in floats.inputs.items()}
    counterparts = {
        names[study.pairs.partners[slot]]: slot.info
        for slot in study.pairs.quantized.inputs.values()
        if slot.info.quantization
    }
    inputs = read_inputs(floats, items, mean=mean, std=std, counterparts=counterparts)
    for slot, column in zip(floats.inputs.values(), inputs.columns, strict=True):
        for source in column.sources:
            require(
                source.target.info.shape == slot.info.shape,
                f"{source.label}: it has shape {list(source.target.info.shape)}, and all the data "
                f"must have one shape, here {list(slot.info.shape)}: pad or resize it",
            )
    return study, inputs


def _open(model: ModelSource, shapes: Shapes, subgraph: int) -> Network:
    if isinstance(model, str | PathLike):
        model = load_network(model, shapes=shapes, subgraph=subgraph)
    for layer in model.layers:
        require(
            layer.operator is not STAND_IN,
            f"{label(model)}: layer {layer.name!r} cannot be run, or has no fixed shape",
        )
    return model
