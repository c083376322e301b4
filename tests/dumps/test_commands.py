"""`ls`, `show` and `convert`."""

import gzip
import sys

import numpy as np
import pytest

import armdebug
from armdebug.reports import terminal
from tests.dumps.samples import contents, dumped, line, lines, places, record, saved
from tests.support import shared
from tests.support.tflite import small_convnet
from workloads import Quantization

LOG = (
    '{ "layerGuid": 4, "layerName": "in/x", "outputSlot": 0, "shape": [2, 3], "min": -inf, '
    '"max": 3.40282e+38, "data": [[1.4013e-45, -0, -nan], [3.40282e+38, -inf, nan]] }\n'
    + line("FC", guid=1)
    + line("FC", guid=2, slot=0)
    + line("", guid=3, slot=2)
) * 2


def rows(text):
    return [row.split() for row in text.splitlines()]


def test_ls_counts_nan_and_inf_from_the_data(cli, tmp_path):
    status, out, err = cli(
        "ls", saved(tmp_path, lines("a") + line("b", "[1, nan, -inf, 2]", [4], 1))
    )
    assert (status, err) == (0, "")
    assert out == (
        "2 tensors, 6 values. NaN or Inf in 1 of them; the first: b.\n\n"
        "layer  shape  dtype  min  max  NaN  Inf\n"
        "a          2      ?    1    2    0    0\n"
        "b          4      ?    1    2    1    1\n"
    )


def test_ls_names_damage_and_exits_2(cli, tmp_path):
    text = lines("a") + line("short", "[100, 200]", [3], 1) + line("cut", guid=2)[:-5]
    status, out, err = cli("ls", saved(tmp_path, text))
    assert status == 2
    assert "incomplete: 2 problems" in out and ["short", "3", "?", "damaged"] in rows(out)
    assert "line 2, layer 'short'" in err and "line 3, layer 'cut'" in err


def test_output_fits_the_terminal_and_names_cannot_steer_it(cli, tmp_path):
    names = ["long/" * 14, "\x1b[2J", "层" * 50]
    values = np.full((1,) * 7 + (9,), -1.23457e-38, np.float32)
    folder = dumped(tmp_path / "dump", *(record(name, values) for name in names))
    outs = [cli("ls", folder).out, *(cli("show", folder, name).out for name in names)]
    assert names[0] in outs[0] and "\x1b" not in "".join(outs)
    assert max(map(terminal.columns, "".join(outs).splitlines())) <= 80


def test_a_model_gives_a_devices_log_its_dtypes_and_real_values(cli, tmp_path):
    model = small_convnet(tmp_path / "model.tflite", "int8")
    log = saved(tmp_path, line("Softmax:0:6", "[[-128, 0, 64, -128, -128]]", [1, 5]))
    assert rows(cli("ls", log, "-m", model).out)[-1][:3] == ["Softmax:0:6", "1x5", "int8"]
    assert "64 (0.75)" in cli("show", log, "Softmax:0:6", "-m", model).out


def test_show_gives_real_values_beside_the_stored(cli, tmp_path):
    values, quantization = np.int8([[2, 4], [6, 8]]), Quantization([0.5, 10], 2, axis=1)
    folder = dumped(tmp_path / "dump", record("w", values, quantization=quantization))
    out = cli("show", folder, "w").out
    assert ["stored", "2", "8", "5", "2.23607"] in rows(out)
    assert ["[1,", "0]", "6", "(2)", "8", "(60)"] in rows(out)
    assert rows(cli("show", folder, "w", "1,1").out)[-1] == ["[1,", "1]", "8", "(60)"]


@pytest.mark.parametrize("index", ["1", "1,:,2", "...,-1", "[0, 2:0:-1]", "::-1,0,::3", "1,2,3"])
def test_show_slices_as_numpy_does(cli, tmp_path, index):
    values = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    out = cli("show", dumped(tmp_path / "dump", record("x", values)), "x", index).out
    shown = [word for row in rows(out.partition("\nvalues\n")[2]) for word in row[3:]]
    assert list(map(int, shown)) == np.ravel(eval(f"values[{index.strip('[]')}]")).tolist()


@pytest.mark.parametrize(
    "values", [3, [], [np.nan, np.inf], [7.5, 7.5], [-3e38, 3e38], [1, 1.0000001], [1e-45, 0]]
)
def test_show_takes_any_tensor(cli, tmp_path, values):
    folder = dumped(tmp_path / "dump", record("x", values), format="npy")
    status, out, err = cli("show", folder, "x")
    assert (status, err) == (0, "")
    assert f"{np.size(values)} value" in out


def test_shows_histogram_counts_every_finite_value(cli, tmp_path):
    folder = dumped(tmp_path / "dump", record("x", [0, 0, 1, 19, np.nan]))
    out = cli("show", folder, "x").out
    assert "5 values, 1 NaN (the first at [4]), 0 Inf" in out
    assert ["0", "1", "3", "#" * 36] in rows(out) and ["18", "19", "1", "#" * 12] in rows(out)


def test_show_chooses_among_equal_names(cli, tmp_path):
    log = saved(tmp_path, lines("in", "FC") + line("FC", "[8, 9]", guid=2))
    assert "choose with --repeat" in cli("show", log, "FC").out
    assert ["[0]", "8", "9"] in rows(cli("show", log, "FC", "--repeat", 1).out)


def test_a_missing_dump_means_the_default_folder(cli, tmp_path):
    dumped(tmp_path / "temp" / "ArmNNIntermediateLayerOutputs", record("x", [5, 6]))
    assert cli("ls").out.startswith("1 tensor,")
    assert rows(cli("show", "x").out)[-1] == ["[0]", "5", "6"]
    assert rows(cli("show", "x", "1").out)[-1] == ["[1]", "6"]


def test_a_dump_alone_is_not_taken_for_the_word_after_it(cli, tmp_path):
    dumped(tmp_path / "temp" / "ArmNNIntermediateLayerOutputs", record("x", [5, 6]))
    dumped(tmp_path / "mine", record("y", [1]))
    assert "name a layer too" in cli("show", tmp_path / "mine").err
    assert "name where to as well" in cli("convert", tmp_path / "mine").err
    assert armdebug.load(tmp_path / "mine")[np.int64(0)].name == "y"


def test_an_index_may_begin_with_a_minus(cli, tmp_path):
    assert rows(cli("show", saved(tmp_path, LOG), "in/x", "-1,1").out)[-3] == ["[1,", "1]", "-inf"]


def test_a_model_that_describes_nothing_gets_a_warning(cli, tmp_path):
    result = cli("ls", saved(tmp_path, LOG), "-m", small_convnet(tmp_path / "m.tflite"))
    assert "m.tflite: no layer has the name and shape" in result.err


def test_a_suffix_counts_in_either_case(cli, tmp_path):
    assert cli("convert", saved(tmp_path, LOG), tmp_path / "A.NPZ").status == 0
    assert (tmp_path / "A.NPZ").is_file()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["in/y"], "did you mean 'in/x'"),
        (["in/x", "2"], "outside the shape [2, 3]"),
        (["in/x", "0,0,0"], "too many axes"),
        (["in/x", "a"], "not an index"),
        (["in/x", "--inference", "2"], "in inference 0, 1"),
    ],
)
def test_shows_mistakes_get_one_line(cli, tmp_path, words, message):
    status, out, err = cli("show", saved(tmp_path, LOG), *words)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


@pytest.mark.parametrize("middle", [["a.npz"], ["a.log.gz"], ["a"], ["a", "--dump-format", "npy"]])
def test_text_comes_back_as_the_same_bytes(cli, tmp_path, middle):
    name, *options = middle
    assert cli("convert", saved(tmp_path, LOG), tmp_path / name, *options) == (0, "", "")
    assert cli("convert", tmp_path / name, "-") == (0, LOG, "")
    assert places(armdebug.load(tmp_path / name)) == places(armdebug.load(tmp_path / "device.log"))


@pytest.mark.parametrize("name", ["special_values.log", "split_concat.log", "resnet_float.log.gz"])
def test_arm_nns_logs_come_back_as_the_same_bytes(cli, tmp_path, name):
    original = shared("armnn-dumps", name)
    cli("convert", original, tmp_path / "a.npz")
    cli("convert", tmp_path / "a.npz", tmp_path / "a.log")
    unpack = gzip.decompress if name.endswith(".gz") else bytes
    assert (tmp_path / "a.log").read_bytes() == unpack(original.read_bytes())


def test_our_folder_comes_back_with_its_manifest_and_numpy_reads_the_npz(cli, tmp_path):
    quantized = record("q", np.uint8([3]), quantization=Quantization(0.1, 2))
    folder = dumped(tmp_path / "a", record("Add:0:0", [1 / 3]), quantized)
    cli("convert", folder, tmp_path / "a.npz")
    cli("convert", tmp_path / "a.npz", tmp_path / "b")
    assert contents(tmp_path / "b") == contents(folder)
    assert np.load(tmp_path / "a.npz")["Add:0:0"] == np.float32(0.333333)


@pytest.mark.parametrize("name", ["a.npz", "a"])
def test_a_copy_of_a_damaged_dump_is_still_known_as_damaged(cli, tmp_path, name):
    log = saved(tmp_path, lines("a") + line("short", "[100, 200]", [3], 1))
    assert cli("convert", log, tmp_path / name).status == 2
    copy = armdebug.load(tmp_path / name)
    assert (len(copy), [problem.name for problem in copy.problems]) == (1, ["short"])


def test_convert_replaces_no_file(cli, tmp_path):
    log = saved(tmp_path, LOG)
    status, _, err = cli("convert", log, log)
    assert (status, log.read_text()) == (2, LOG)
    assert "exists" in err


def test_convert_makes_no_folder_where_a_file_is_meant(cli, tmp_path):
    status, _, err = cli("convert", saved(tmp_path, LOG), tmp_path / "out.npy")
    assert (status, (tmp_path / "out.npy").exists()) == (2, False)
    assert ".npz" in err


def test_colour_and_progress_are_for_terminals(monkeypatch, capsys):
    monkeypatch.setattr(terminal, "_QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert (terminal.style("x", "red"), list(terminal.progress("ab", "reading"))) == (
        "x",
        ["a", "b"],
    )
    assert capsys.readouterr().err == ""
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert terminal.style("x", "red") == "\x1b[31mx\x1b[0m"
    assert list(terminal.progress("ab", "reading")) == ["a", "b"]
    assert "reading [" in capsys.readouterr().err
    monkeypatch.setenv("NO_COLOR", "1")
    assert terminal.style("x", "red") == "x"
