"""A network's inputs and outputs, as ExecuteNetwork prints and writes them."""

from collections.abc import Mapping
from pathlib import Path

from armdebug.dumps.npy import npy_pieces
from armdebug.graph.network import Network
from armdebug.reports.notices import printable
from workloads.tensor import Array, DataType, TensorInfo


def print_network_info(network: Network) -> None:
    print("===== Network Info =====")
    for title, slots in (("Inputs", network.inputs), ("Outputs", network.outputs)):
        print(f"{title} in order:")
        for name, slot in slots.items():
            print(f"{printable(name)}, {_described(slot.info)}")
    print()


def print_outputs(outputs: Mapping[str, Array]) -> None:
    for name, values in outputs.items():
        print(f"{printable(name)}: {_listed(values, '%f ')}")


def output_file(path: Path, name: str, values: Array) -> bytes:
    """NumPy's format for a `.npy` path, and otherwise text with six significant digits."""
    if path.suffix == ".npy":
        return b"".join(npy_pieces(values))
    kind = DataType.of(values.dtype).armnn_name
    return f"{printable(name)}, {kind} : {_listed(values, '%g ')}".encode()


def _described(info: TensorInfo) -> str:
    text = f"[{','.join(map(str, info.shape))}], {info.dtype.armnn_name}"
    if info.quantization is None:
        return text
    offset, scale = info.quantization.offsets[0], info.quantization.scales[0]
    return f"{text} Quantization Offset: {offset} Quantization Scale: {scale:g}"


def _listed(values: Array, float_format: str) -> str:
    each = float_format if DataType.of(values.dtype).is_float else "%d "
    return (each * values.size) % tuple(values.ravel().tolist())
