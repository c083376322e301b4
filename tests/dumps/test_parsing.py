"""The reader of numbers, against the C library, and on bytes that are no numbers."""

import json
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import armdebug
from armdebug.dumps.text import parsing
from tests.dumps.samples import c_text, c_value, line, random_values, saved
from tests.support import ROOT
from workloads import DataType


@pytest.fixture(autouse=True, params=[0, 1 << 60], ids=["fast", "plain"])
def scanner(request, monkeypatch):
    monkeypatch.setattr(parsing, "plain_bytes_left", request.param)


def read(folder, *tokens):
    text = line("x", f"[{', '.join(tokens)}]", [len(tokens)])
    return armdebug.load(saved(folder, text))["x"].data


def usual_values():
    rng = np.random.default_rng(0)
    return rng.normal(size=20_000) * 10.0 ** rng.integers(-5, 7, 20_000)


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(
    "values", [random_values(DataType.FLOAT32, (20_000,)), usual_values(), range(-1100, 1100)]
)
def test_printed_values_are_read_as_in_c(tmp_path, values):
    tokens = list(map(c_text, values))
    assert read(tmp_path, *tokens).tobytes() == np.float32(list(map(c_value, tokens))).tobytes()


@pytest.mark.parametrize(
    "token",
    [
        *("-0", "-nan", "NaN", "-Infinity", "+1", "1.", ".5", "1E3", "007", "1e-400", "16777217"),
        *("0.30000001192092896", "-123456789", "0.00001234567", "1234.56789", "00000000001"),
    ],
)
def test_other_writers_spellings_are_read_as_in_c(tmp_path, token):
    assert read(tmp_path, "1", token)[1].tobytes() == c_value(token).tobytes()


@pytest.mark.parametrize(
    "token",
    [
        "-",
        ".",
        "--1",
        "1-2",
        "1.2.3",
        "1.23.45",
        "1e",
        "e5",
        "0x10",
        "nano",
        "1;2",
        "1/2",
        "0.0.123456",
    ],
)
@pytest.mark.parametrize("neighbour", ["1", "0.5"])
def test_what_is_no_number_is_named(tmp_path, token, neighbour):
    with pytest.raises(armdebug.DamagedRecordError, match=f"line 1, layer 'x'.*{re.escape(token)}"):
        read(tmp_path, neighbour, token, neighbour)


@pytest.mark.parametrize("scale", [1, 0.37])
def test_a_record_read_in_pieces_has_no_seams(tmp_path, scale):
    values = np.round(np.random.default_rng(0).integers(-128, 128, (450_001, 3)) * scale, 2)
    text = line("x", json.dumps(values.tolist()), values.shape)
    assert np.array_equal(armdebug.load(saved(tmp_path, text))["x"].data, np.float32(values))


@pytest.mark.parametrize("held", [5, 7, 199_999, 200_001])
def test_data_that_does_not_match_its_shape_is_never_padded_or_cut(tmp_path, held):
    text = line("x", json.dumps([100] * held), [6 if held < 10 else 200_000])
    with pytest.raises(armdebug.DamagedRecordError, match=r"line 1, layer 'x': its data has"):
        armdebug.load(saved(tmp_path, text))["x"].read()


def test_nothing_is_allocated_for_a_shape_that_the_file_cannot_hold(tmp_path):
    shapes = [[2_000_000_000], [10**19, 10**19], [1] * 9]
    dump = armdebug.load(saved(tmp_path, "".join(line("x", shape=shape) for shape in shapes)))
    assert (len(dump), len(dump.problems)) == (0, 3)


def test_opening_parses_nothing_and_needs_no_compiler(tmp_path):
    path = saved(tmp_path, line("x"))
    code = f"import armdebug, sys; armdebug.load({str(path)!r}); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("scanner", [0], ids=["both"], indirect=True)  # the fuzzer takes turns
def test_fuzzing_with_bounds_checks(tmp_path):
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "tests.dumps.fuzz", "1500"]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
