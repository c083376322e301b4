"""The manifest, which holds what Arm NN's text lacks.

It is JSON Lines and only ever grows: a header, an entry ahead of each tensor's file, and a mark
after each inference. So whatever stops a run, the manifest says how far it came.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from armdebug.dumps.problems import DumpError, Problem
from armdebug.dumps.record import Origin, Provenance, Record, checksum, survives_text
from workloads.tensor import Array, Quantization, TensorInfo

FILE = "manifest.jsonl"
FORMAT = "armdebug-dump"
VERSION = 1


def header_line(provenance: Provenance | None) -> bytes:
    return _line(format=FORMAT, version=VERSION, provenance=provenance and asdict(provenance))


def entry_line(record: Record, values: Array, file: str) -> bytes:
    info = record.info
    return _line(
        file=file,
        name=record.name,
        slot=record.slot,
        inference=record.inference,
        guid=record.guid,
        shape=record.shape,
        dtype=info and info.dtype,
        quantization=info and info.quantization and vars(info.quantization),
        origin=record.origin and vars(record.origin),
        exact=record.exact and (file.endswith(".npy") or bool(survives_text(values))),
        checksum=checksum(values) if record.exact else record.checksum,
        slack=record.slack,
        accelerated=record.accelerated,
    )


def finished_line(inferences: int, problems: Iterable[Problem] = ()) -> bytes:
    """`problems` are what the source of a copy had lost."""
    return _line(finished=inferences, problems=list(map(asdict, problems)))


def _line(**members: object) -> bytes:
    return json.dumps(members).encode() + b"\n"


@dataclass
class Manifest:
    provenance: Provenance | None = None
    #: Each file, with the fields of its `Record`, in order of execution.
    entries: list[tuple[str, dict[str, Any]]] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def read_manifest(text: bytes, where: str) -> Manifest:
    """Read what can be read. Damage, and a run that did not finish, become problems."""
    manifest, finished, is_open = Manifest(), 0, True
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip():
            continue
        try:
            match json.loads(line):
                case {"format": _} as header:
                    manifest.provenance = _provenance(header, where)
                case {"finished": int(finished), "problems": problems}:
                    manifest.problems += map(_problem, problems)
                    is_open = False
                case entry:
                    manifest.entries.append(_entry(entry))
                    is_open = True
        except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
            manifest.problems.append(Problem(f"{where}: line {number} of {FILE} is damaged"))
    planned = manifest.provenance and manifest.provenance.inferences
    if is_open or finished < (planned or 0):
        stop = f"inference {finished}" + (f" of {planned} planned" if planned else "")
        message = f"{where}: the dump is incomplete: its run did not finish {stop}"
        manifest.problems.append(Problem(message, inference=finished))
    return manifest


def _provenance(header: dict[str, Any], where: str) -> Provenance | None:
    if header["format"] != FORMAT:
        raise DumpError(f"{where}: its {FILE} is not the manifest of a dump")
    if header["version"] > VERSION:
        raise DumpError(f"{where}: a dump of version {header['version']} needs a newer armdebug")
    if header["provenance"] is None:
        return None
    known = {member.name for member in fields(Provenance)}
    members: dict[str, Any] = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in dict(header["provenance"]).items()
        if key in known
    }
    match Provenance(**members):
        case (
            Provenance(
                model_path=str() | None, subgraph=int(), layers=tuple(), inferences=int() | None
            ) as provenance
        ):
            return provenance
    raise ValueError


def _problem(problem: Any) -> Problem:
    slot, inference = int(problem["slot"]), int(problem["inference"])
    return Problem(str(problem["message"]), problem["name"], slot, inference)


def _entry(entry: Any) -> tuple[str, dict[str, Any]]:
    shape = tuple(map(int, entry["shape"]))
    quantization = entry["quantization"] and Quantization(**entry["quantization"])
    origin = entry["origin"]
    inputs = origin and tuple((str(name), int(slot)) for name, slot in origin["inputs"])
    return str(entry["file"]), {
        "name": str(entry["name"]),
        **{key: int(entry[key]) for key in ("slot", "inference", "guid")},
        "shape": shape,
        "info": TensorInfo(shape, entry["dtype"], quantization) if entry["dtype"] else None,
        "origin": Origin(origin["operator"], origin["backend"], inputs) if origin else None,
        "exact": bool(entry["exact"]),
        "checksum": entry["checksum"],
        "slack": float(entry.get("slack", 0)),
        "accelerated": bool(entry.get("accelerated")),
    }
