"""Reading logs as devices write them and people save them."""

import gzip
import io
import sys

import numpy as np
import pytest

import armdebug
from tests.dumps.samples import line, lines, places, saved
from tests.support import shared

CLEAN = line("in", "[[1, -0.5], [3, 4e+06]]", (2, 2), guid=9) + line("Sub:0:0", guid=1, slot=2)
NOISE = (
    "Info: ArmNN v33.1.0\nWarning: No input files provided\n\tFastMathEnabled: false\n"
    'INFO: TfLiteArmnnDelegate: Created\n{\n\t"ArmNN": {\n\t\t"raw": [\n\t\t\t1.5\n\t\t]\n\t}\n}\n'
    '\x00\x7f\n{ "layers": [1, 2] }\n\n'
)


def prefixed(prefix):
    return "".join(prefix + each for each in (NOISE + CLEAN).splitlines(keepends=True))


FORMS = {
    "noise": b"\xfe\xff\xff" + NOISE.join(["\n", *CLEAN.splitlines(keepends=True), ""]).encode(),
    "crlf and bom": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "adb's double cr": CLEAN.replace("\n", "\r\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "logcat": prefixed("01-02 10:11:12.345  123  456 I tag : "),
    "brief logcat": prefixed("V/tag( 123): "),
    "quoted": prefixed("> "),
    "coloured": CLEAN.replace("{", "\x1b[32m{").replace("\n", "\x1b[0m\n"),
    "compact": CLEAN.replace(" ", ""),
    "powershell": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_noise_changes_nothing(tmp_path, form):
    dump = armdebug.load(saved(tmp_path, FORMS[form]))
    assert (places(dump), dump.problems) == ([("in", 0, 0), ("Sub:0:0", 2, 0)], [])
    assert dump["in"].data.tolist() == [[1, -0.5], [3, 4e6]]
    assert (dump["in"].guid, dump["in"].info, dump["in"].exact) == (9, None, False)
    assert dump["in"].data.dtype == np.float32
    assert dump.provenance is None


@pytest.mark.parametrize("form", ["logcat", "gzip"])
def test_standard_input(tmp_path, monkeypatch, form):
    stream = io.BytesIO(saved(tmp_path, FORMS[form]).read_bytes())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream))
    assert armdebug.load("-")["Sub:0:0"].data.tolist() == [1, 2]


@pytest.mark.parametrize("name", ["", 'say "hi"', 'a", "b', "{x}", "] }", "C:\\data", "层/1", "\t"])
def test_arm_nn_does_not_escape_names(tmp_path, name):
    assert places(armdebug.load(saved(tmp_path, line(name)))) == [(name, 0, 0)]


@pytest.mark.parametrize("name", ["a\nb", '", "outputSlot": 3, ', line("x"), "\\n", "\\", "\udcff"])
def test_our_escapes_are_undone(tmp_path, name):
    dump = armdebug.load(saved(tmp_path, armdebug.format_record([1], name=name)))
    assert places(dump) == [(name, 0, 0)]


@pytest.mark.parametrize(
    ("text", "inferences"),
    [
        (lines("in", "FC", "FC", "out"), [0, 0, 0, 0]),
        (lines("", "", ""), [0, 0, 0]),
        (lines("", "Add:0", "") * 2, [0, 0, 0, 1, 1, 1]),
        (lines("only") * 3, [0, 1, 2]),
        ("".join(map(line, ["in", "FC", "FC"] * 2)), [0, 0, 0, 1, 1, 1]),  # with no guids
        (lines("in", "FC", "FC", "in", "FC", "FC"), [0, 0, 0, 1, 1, 1]),  # loaded again
    ],
)
def test_inferences_are_told_from_repeated_names(tmp_path, text, inferences):
    dump = armdebug.load(saved(tmp_path, text))
    assert ([record.inference for record in dump], dump.problems) == (inferences, [])


@pytest.mark.parametrize("ending", ["\n", "", "\nWarning: x\n"])
def test_a_cut_anywhere_in_a_record_is_reported_and_the_others_stay(tmp_path, ending):
    first, second, third = lines("a", "victim", "c").splitlines(keepends=True)
    for length in range(len('{ "'), len(second) - 1):
        dump = armdebug.load(saved(tmp_path, first + second[:length] + ending + third))
        (problem,) = dump.problems
        assert "device.log: line 2" in str(problem) and "cut off" in str(problem)
        assert length < second.index("victim") + 6 or problem.name == "victim"
        assert [(record.name, record.data.tolist()) for record in dump] == [
            ("a", [1, 2]),
            ("c", [1, 2]),
        ]


def test_asking_for_a_cut_record_says_what_became_of_it(tmp_path):
    dump = armdebug.load(saved(tmp_path, (lines("a", "b") * 2)[:-5]))
    with pytest.raises(KeyError, match="line 4, layer 'b', inference 1: the record is cut off"):
        dump["b", 0, 1]


def test_a_record_broken_by_another_line_is_one_problem(tmp_path):
    dump = armdebug.load(saved(tmp_path, line("a", "[1, Warning: x\n2]")))
    assert [problem.name for problem in dump.problems] == ["a"]


def test_a_record_that_an_editor_altered_is_not_passed_over(tmp_path):
    dump = armdebug.load(saved(tmp_path, lines("a", "b").replace(" ", "\u00a0", 1)))
    assert "line 1: a record is cut off or altered" in str(dump.problems[0])


def test_a_log_that_begins_inside_a_record(tmp_path):
    (problem,) = armdebug.load(saved(tmp_path, lines("a", "b")[40:])).problems
    assert "line 1: the start of a record is missing" in str(problem)


def test_a_last_inference_that_is_short(tmp_path):
    (problem,) = armdebug.load(saved(tmp_path, lines("a", "b", "c") + lines("a"))).problems
    assert "inference 1 has 1 of 3 records" in str(problem)


def test_a_cut_gzip_file_keeps_what_it_holds(tmp_path):
    dump = armdebug.load(saved(tmp_path, gzip.compress(CLEAN.encode())[:-6]))
    assert len(dump) == 2
    assert "gzip file is cut off" in str(dump.problems[0])


def test_a_log_that_is_written_anew_is_not_mixed_with_the_old(tmp_path):
    dump = armdebug.load(saved(tmp_path, lines("a", "b")))
    saved(tmp_path, line("a", "[7, 8]"))
    with pytest.raises(armdebug.DamagedRecordError, match=r"written again|shrank"):
        dump["b"].read()


@pytest.mark.parametrize("text", ["", NOISE])
def test_a_file_with_no_records_is_refused(tmp_path, text):
    with pytest.raises(armdebug.Error, match=r"device\.log: no tensors"):
        armdebug.load(saved(tmp_path, text))


def test_finding_records(tmp_path):
    one = (
        lines("Conv2D:0:0", "FC", "FC")
        + line("Split", guid=5, slot=3)
        + line("Split", guid=5, slot=1)
    )
    dump = armdebug.load(saved(tmp_path, one * 2))
    assert dump["Split"] is dump["Split", 1] is dump[4]
    assert dump["Split", 3, 1] is dump[8]
    assert (dump["FC"], dump.record("FC", repeat=1)) == (dump[1], dump[2])
    assert "FC" in dump and ("Split", 3) in dump and ("Split", 0) not in dump
    with pytest.raises(KeyError, match="did you mean 'Conv2D:0:0'"):
        dump["conv2d:0:1"]
    with pytest.raises(armdebug.Error, match="only slot 1, 3, in inference 0, 1"):
        dump["Split", 2]


def test_reading_as_a_known_dtype(tmp_path):
    dump = armdebug.load(saved(tmp_path, line("a", "[255, 0]") + line("b", "[0.5, 1]", guid=1)))
    assert dump["a"].read_as("uint8").tobytes() == b"\xff\x00"
    for name, dtype in ("a", "int8"), ("a", "bool"), ("b", "int32"):
        with pytest.raises(armdebug.Error, match=f"not {dtype}"):
            dump[name].read_as(dtype)


def test_output_files_of_execute_network(tmp_path):
    first = saved(tmp_path, "\ufeffscores, QAsymmS8 : -3 0 127 \r\n", "a.txt")
    second = saved(tmp_path, "a, b, Float32 : 0.5 1e+06 -nan ", "b.txt")
    np.save(tmp_path / "boxes.npy", np.int16([[1, 2]]))
    dump = armdebug.load(f"{first},{second},{tmp_path / 'boxes.npy'},{first}")
    assert places(dump) == [("scores", 0, 0), ("a, b", 0, 0), ("boxes", 0, 0), ("scores", 0, 1)]
    assert dump.outputs_only and armdebug.load(first).outputs_only
    assert dump["scores"].data.tobytes() == np.int8([-3, 0, 127]).tobytes()
    assert np.array_equal(dump["a, b"].data, [0.5, 1e6, np.nan], equal_nan=True)
    assert dump["boxes"].data.tolist() == [[1, 2]]


def test_arm_nns_special_values():
    dump = armdebug.load(shared("armnn-dumps", "special_values.log"))
    assert (len(dump), dump.inferences) == (8, 2)
    expected = np.load(shared("inputs", "special_nan_first.npy"))
    assert dump["a", 0, 1].data[0].tobytes() == expected[0].tobytes()


@pytest.mark.parametrize(
    ("lost", "short"), [([0], 0), ([0, 1, 2], 0), ([4], 1), ([4, 5], 1), ([6], 1), ([8], 2)]
)
def test_an_inference_that_lost_lines_takes_none_of_the_next(tmp_path, lost, short):
    names = ["image", "Constant:w", "Conv2D:0:0", "Softmax:0:1"]
    kept = [divmod(place, 4) for place in range(12) if place not in lost]
    text = "".join(line(names[layer], guid=layer) for _, layer in kept)
    dump = armdebug.load(saved(tmp_path, text))
    assert [(record.inference, record.guid) for record in dump] == kept
    assert [problem.inference for problem in dump.problems] == [short]


@pytest.mark.parametrize("separator", ["\n", "\r\n", " ", ", ", "\t", ";"])
@pytest.mark.parametrize("start", ["", "\ufeff", "# scores 1 20000\r\n\r\n"])
def test_bare_numbers_are_an_output(tmp_path, start, separator):
    text = start + separator.join(["-3", "0.123456791", "1e-05", "-inf"] * 5000) + "\n"
    dump = armdebug.load(saved(tmp_path, text, "actual.txt"))
    assert dump.outputs_only
    assert np.array_equal(dump["actual"].data, np.float32([-3, 0.123456791, 1e-5, -np.inf] * 5000))


@pytest.mark.parametrize("layers", [3, 30])
def test_a_long_log_reads_as_a_short_one_does(tmp_path, monkeypatch, cli, layers):
    def log(name, wrong):
        path = tmp_path / name
        values = ([n + 0.5, 9 if n == wrong else 1] for n in range(30))
        records = (
            armdebug.format_record(x, n % layers, f"L{n % layers}") for n, x in enumerate(values)
        )
        path.write_bytes(b"".join(records))
        return path

    a, b = log("a.log", None), log("b.log", 17)
    commands = ("ls", a), ("show", b, "L2"), ("diff", a, b, "--all")
    expected = [cli(*command) for command in commands]
    monkeypatch.setattr("armdebug.dumps.dump._MOST_KEPT", 4)
    monkeypatch.setattr("armdebug.compare.two_runs.by_names._PIECE", 7)
    monkeypatch.setattr("armdebug.compare.two_runs.by_names._MOST_READABLE", 5)
    assert [cli(*command) for command in commands] == expected
    assert f"the suspect, is L{17 % layers}" in " ".join(expected[2].out.split())
