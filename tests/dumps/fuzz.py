"""Damages dumps at random and reads them: `python -m tests.dumps.fuzz ROUNDS [SEED]`.

With NUMBA_BOUNDSCHECK=1, and a NUMBA_CACHE_DIR of its own, any access out of bounds is an error.
"""

import gzip
import random
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

import armdebug
from armdebug.dumps.text import parsing
from armdebug.dumps.write.conversion import Conversion
from tests.dumps.samples import dumped, line, random_values, record, saved
from workloads import DataType, Quantization

NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?|nan|inf|infinity)", re.IGNORECASE)
SCRAPS = [*(bytes([byte]) for byte in b'0123456789.-e+, []{}"\\\n\0\xff'), b"9" * 200, b"null"]


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data) + 1)
        data[at : at + rng.choice([0, 1, 1, 1, 5, len(data)])] = rng.choice([b"", *SCRAPS])
    return bytes(data)


def read_all(path):
    with suppress(armdebug.Error):
        for each in armdebug.load(path):
            with suppress(armdebug.DamagedRecordError):
                assert each.read().shape == each.shape


def check_tokens(rng, folder):
    """Whatever is accepted must be what Python reads, and whatever Python reads be accepted."""
    tokens = [str(rng.randint(-200, 200)) for _ in range(rng.choice([0, 3, 40, 900]))]
    alphabet = rng.choice(["0123456789", "0000123456789..-", "0123456789.-e+", "01.-/:&naif"])
    token = rng.choice(["", "", "0.0", "-0."]) + "".join(
        rng.choices(alphabet, k=rng.randint(1, 12))
    )
    tokens.insert(rng.randint(0, len(tokens)), token)
    path = saved(folder, line("x", f"[{', '.join(tokens)}]", [len(tokens)]))
    try:
        values = armdebug.load(path)["x"].data
    except armdebug.DamagedRecordError:
        assert not NUMBER.fullmatch(token), token
    else:
        with np.errstate(over="ignore"):
            expected = np.float32(list(map(float, tokens)))
        assert np.array_equal(values, expected, equal_nan=True), token


def main(rounds, seed=0):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        records = [
            record("a", random_values(DataType.FLOAT32, (2, 3, 1))),
            record("b", random_values(DataType.INT8, (9, 9)), quantization=Quantization(0.5, 1)),
            record("c", np.linspace(-3, 3, 600, dtype=np.float32), slot=1),
            record("longest", np.full((40, 1, 1, 1, 1, 1, 1, 1), -1.23457e-38, np.float32)),
        ]
        dump = armdebug.load(dumped(folder / "text", *records))
        for target in ("a.log", "a.npz", "npy"):
            Conversion(dump, dump).write(folder / target, "npy")
        saved(folder, gzip.compress((folder / "a.log").read_bytes()), "a.gz")
        saved(folder, "out, Float32 : 1 0.5 -2e+06 ", "out.txt")
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        for turn in range(rounds):
            parsing.plain_bytes_left = 0 if turn % 2 else 1 << 60  # each scanner in turn
            check_tokens(rng, folder)
            path = rng.choice(files)
            whole = path.read_bytes()
            path.write_bytes(damaged(rng, whole))
            read_all(path if path.parent == folder else path.parent)
            path.write_bytes(whole)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
