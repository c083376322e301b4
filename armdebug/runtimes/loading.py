"""Opening a dump, with what Arm NN's names tell of the order that its files do not."""

import os
from typing import TYPE_CHECKING

from armdebug.dumps.dump import Dump
from armdebug.dumps.read.loading import read_dump
from armdebug.runtimes.armnn.order import in_execution_order, is_input

if TYPE_CHECKING:
    from armdebug.graph.network import Network


def load(
    path: str | os.PathLike[str] | Dump | None = None, network: "Network | None" = None
) -> Dump:
    """Open a folder, a log, an archive of either, an `.npz`, or output files joined by commas.

    `path` may be "-" for standard input, or None for the folder of `-F`. No data is parsed until it
    is asked for. `network` gives the order of a folder that has no manifest.
    """
    if isinstance(path, Dump):
        return path
    dump = read_dump(path, is_input)
    if dump.ordered:
        return dump
    return dump.with_records(in_execution_order(dump, network), ordered=network is not None)
