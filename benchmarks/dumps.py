"""Writing and reading Arm NN's text, beside the fastest JSON libraries.

    python -m benchmarks.dumps DUMP...

Each DUMP is of a real model, such as the log of `armdebug run -m MODEL -d INPUT -p`. Every figure
is the best of several rounds, in which we and the peer take turns.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import orjson
import simdjson

import armdebug
from benchmarks.timing import best_of


def narrowed(record):
    """The record with its values in memory, in 8 bits if they fit: a log gives no dtypes."""
    values = record.read()
    if record.info is None:
        with np.errstate(invalid="ignore"):
            narrow = values.astype(np.int8 if values.min() < 0 else np.uint8)
        values = narrow if np.array_equal(narrow, values) else values
    return replace(record, read=lambda: values)


def format_ours(records, _):
    for record in records:
        armdebug.format_record(record.data, record.guid, record.name, record.slot)


def format_orjson(records, _):
    for record in records:
        orjson.dumps(record.data, option=orjson.OPT_SERIALIZE_NUMPY)


def load_ours(_, scratch):
    return [record.data for record in armdebug.load(scratch / "dump.log")]


def load_simdjson(_, scratch):
    parser = simdjson.Parser()
    with (scratch / "dump.log").open("rb", buffering=1 << 20) as file:
        return [np.frombuffer(parser.parse(line)["data"].as_buffer(of_type="d")) for line in file]


JOBS = {
    "format_record": (format_ours, "orjson", format_orjson),
    "load and data": (load_ours, "pysimdjson", load_simdjson),
}


def measure(path, rounds, scratch):
    records = [narrowed(record) for record in armdebug.load(path)]
    with (scratch / "dump.log").open("wb") as file:
        file.writelines(armdebug.format_record(r.data, r.guid, r.name, r.slot) for r in records)
    millions = sum(record.data.size for record in records) / 1e6
    dtype = max(records, key=lambda record: record.data.size).data.dtype
    print(f"{path.name}: {len(records)} tensors, {millions:.2f} million values, mostly {dtype}")
    for name, (ours, peer_name, peer) in JOBS.items():
        times = best_of(rounds, *(partial(job, records, scratch) for job in (ours, peer)))
        our_rate, peer_rate = millions / np.array(times)
        print(
            f"  {name:14}{our_rate:5.0f} million values/s; {peer_name:11}{peer_rate:4.0f}; "
            f"{our_rate / peer_rate:.1f}x"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("dumps", nargs="+", type=Path, metavar="DUMP")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    for path in arguments.dumps:
        with tempfile.TemporaryDirectory() as scratch:
            measure(path, arguments.rounds, Path(scratch))


if __name__ == "__main__":
    main()
