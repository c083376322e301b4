"""Reading output files, such as those of ExecuteNetwork's `-w`: a dump of the outputs alone."""

from collections import Counter
from pathlib import Path

from armdebug.dumps import npy
from armdebug.dumps.dump import Dump
from armdebug.dumps.problems import DamageError, DumpError
from armdebug.dumps.read import tensor_files
from armdebug.dumps.read.collector import Collector
from armdebug.dumps.read.source import Source
from workloads.tensor import Array


def is_output(source: Source) -> bool:
    is_array = source.is_raw or source.starts_with(npy.MAGIC)
    return is_array or tensor_files.has_label(source.descriptor)


def read_outputs(sources: list[Source], path: Path) -> Dump:
    """A name that comes again is of the next inference, as `-w` goes round the outputs."""
    found, seen = Collector(), Counter[str]()
    for source in sources:
        fields = {"name": Path(source.label).stem}
        try:
            values, own = _read(source)
            name = (fields | own)["name"]
            found.add(source.label, fields | own | {"inference": seen[name]}, values.copy)
            seen[name] += 1
        except DamageError as damage:
            found.lose(source.label, fields, damage)
    problems = [problem for source in sources for problem in source.problems]
    return Dump(found.records, path, problems=problems + found.problems, outputs_only=True)


def _read(source: Source) -> tuple[Array, tensor_files.Fields]:
    """Outputs are small, so they are read at once."""
    if source.is_raw:
        return tensor_files.read_raw(source.reader()), tensor_files.raw_fields(source.size)
    if source.starts_with(npy.MAGIC):
        values = npy.read_array(source.reader(), source.size)
        return values, tensor_files.array_fields(values.shape, values.dtype)
    if is_output(source) or tensor_files.holds_numbers(source.descriptor):
        return tensor_files.read_text(source.descriptor)
    raise DumpError(f"{source.label}: not an output file of `-w`, nor a .npy or .bin file")
