"""The CSV, Model Explorer's data, and where results may be written."""

import codecs
import csv
import io
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from hypothesis import given
from hypothesis import strategies as st

import armdebug
from armdebug.reports.csv import to_csv
from armdebug.reports.destinations import write_whole
from armdebug.reports.model_explorer import to_model_explorer
from tests.reports.samples import off_by, records_of, report_of, row
from tests.support import ROOT
from tests.support.oracles import random_inputs
from tests.support.tflite import small_convnet
from workloads.errors import Error


def table(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


@pytest.fixture
def dumped(cli, tmp_path, monkeypatch):
    """A folder to work in, with a model, its input, and its dump as a log and as a folder."""
    monkeypatch.chdir(tmp_path)
    network = armdebug.load_network(small_convnet(tmp_path / "model.tflite"))
    np.save("input.npy", random_inputs(network)[0])
    run = "run", "-m", "model.tflite", "-d", "input.npy"
    Path("device.txt").write_text(cli(*run, "-p").out)
    assert cli(*run, "--dump-dir", "folder").status == 0
    return tmp_path


def test_all_files_at_once(cli, dumped):
    flags = "--html", "r.html", "--csv", "r.csv", "--model-explorer", "r.json"
    for command in ("check", "-m", "model.tflite", "device.txt"), ("diff", "folder", "folder"):
        result = cli(*command, *flags)
        assert (result.status, result.err) == (0, "")
        assert f"armdebug {command[0]}" in Path("r.html").read_text("utf-8")
        assert Path("r.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"name,slot,")
        results = json.loads(Path("r.json").read_text())["results"]
        assert max(result["value"] for result in results.values()) <= 1
    rows = table(cli("diff", "folder", "folder", "--csv", "-").out)
    assert [row["name"] for row in rows] == [record.name for record in armdebug.load("folder")]


def test_a_flag_that_lost_its_file_does_not_take_the_dump(cli, dumped):
    before = Path("device.txt").read_bytes()
    result = cli("check", "-m", "model.tflite", "--html", "device.txt")
    assert (result.status, Path("device.txt").read_bytes()) == (2, before)
    assert "looks like a dump" in result.err


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--html device.txt", "one of the inputs"),
        ("--csv hard", "one of the inputs"),
        ("--json soft", "one of the inputs"),
        ("--model-explorer model.tflite", "one of the inputs"),
        ("--html folder/manifest.jsonl", "dump's own files"),
        ("--html input.npy", "looks like a dump or a model"),
        ("--html nowhere/r.html", "no folder"),
        ("--html .", "is a folder"),
        ("--html r --csv ./r", "two results"),
        ("--json - --csv -", "standard output"),
    ],
)
def test_a_bad_destination_is_refused_before_the_work(cli, dumped, flags, reason):
    def files():
        return {path: path.read_bytes() for path in dumped.rglob("*") if path.is_file()}

    os.link("device.txt", "hard")
    Path("soft").symlink_to("device.txt")
    before = files()
    result = cli("diff", "folder", "device.txt", "-m", "model.tflite", *flags.split())
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert reason in result.err
    assert files() == before


def test_check_keeps_its_dump_and_inputs(cli, dumped):
    shutil.copy("input.npy", "input.data")
    for name in "device.txt", "input.data":
        result = cli("check", "-m", "model.tflite", "device.txt", "-d", "input.data", "--csv", name)
        assert (result.status, result.err) == (2, f"armdebug: {name}: it is one of the inputs\n")


def test_a_closed_pipe_costs_neither_the_file_nor_the_status(tmp_path):
    for name, value in ("a", 1), ("b", 2):
        np.savez(tmp_path / name, x=np.float32([value]))
    reader, writer = os.pipe()
    os.close(reader)
    words = "diff", tmp_path / "a.npz", tmp_path / "b.npz", "--csv", tmp_path / "r.csv"
    done = subprocess.run([sys.executable, "-m", "armdebug", *words], stdout=writer, cwd=ROOT)
    os.close(writer)
    assert done.returncode == 1
    assert table((tmp_path / "r.csv").read_text("utf-8"))


@pytest.mark.parametrize("redirection", ["", ">&-"])
def test_standard_output_may_be_ascii_or_closed(tmp_path, redirection):
    np.savez(tmp_path / "a", é=np.float32([1]))
    script = f'PYTHONIOENCODING=ascii "$0" -m armdebug ls "$1" {redirection}'
    command = ["sh", "-c", script, sys.executable, tmp_path / "a.npz"]
    done = subprocess.run(command, capture_output=True, cwd=ROOT)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_failed_write_keeps_the_old_file(tmp_path):
    resource = pytest.importorskip("resource")
    path, limits = tmp_path / "r.html", resource.getrlimit(resource.RLIMIT_FSIZE)
    path.write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(Error, match=r"r\.html: File too large"):
            write_whole(path, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.html", "old")]


def test_a_replaced_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "file").touch(0o600)
    (tmp_path / "link").symlink_to("file")
    write_whole(tmp_path / "link", b"new")
    assert (tmp_path / "file").read_text() == "new"
    assert (tmp_path / "file").stat().st_mode & 0o777 == 0o600


def test_csv_keeps_numbers_as_numbers_and_text_as_text():
    rows = [row('é, "x"', [3.0, 4.0], [-3.0, -4.0]), off_by("=1+1", 1), off_by("a\nb", 0)]
    first, second, third = table(to_csv(report_of(rows)))
    assert (first["name"], first["shape"], first["worst_index"]) == ('é, "x"', "[2]", "[1]")
    assert (first["status"], first["own_error"], first["cosine"]) == ("different", "8", "-1")
    assert float(first["sqnr"]) == pytest.approx(-6.0206)
    assert (second["name"], second["sqnr"], third["name"]) == ("'=1+1", "'-inf", r"a\nb")


@given(st.text(alphabet='=+-@\uff1d \t\r\n;,"a'))
def test_no_cell_is_a_formula_whichever_the_separator(name):
    text = to_csv(report_of([off_by(name, 0, note=name, dumped_as=name)]))
    for separator in ",;":
        lines = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
        assert not [
            cell for line in lines for cell in line if cell.strip()[:1] in set("=+-@\uff1d")
        ]


def test_model_explorer_blames_the_operator_of_a_layer_before_its_activation(tmp_path):
    model = small_convnet(tmp_path / "model.tflite")
    network = armdebug.load_network(model)
    records = records_of(network, random_inputs(network), random_inputs(network))
    at, right = next(
        (n, r) for n, r in enumerate(records) if r.name == "Conv2D:0:0" and r.inference
    )
    records[at] = replace(right, read=lambda: np.where(right.data < 0, right.data - 1, right.data))
    results = json.loads(to_model_explorer(armdebug.check(network, records)))["results"]

    names = [tensor["name"] for tensor in Interpreter(str(model)).get_tensor_details()]
    activation = next(x for x in network.layers if x.name.startswith("Conv2D:0:0:"))
    assert set(results) <= set(names)
    wrong = [name for name, result in results.items() if result["value"] > 1]
    assert wrong == [names[activation.outputs[0].tensor[0]]]


def test_model_explorer_gets_strict_json_for_nan():
    content = to_model_explorer(report_of([row("x", [1.0], [np.nan]), off_by("y", 0.25)]))
    results = json.loads(content, parse_constant=pytest.fail)["results"]
    assert [result["value"] for result in results.values()] == [1e9, 0.5]
    assert results["x"]["bgColor"] != results["y"]["bgColor"]
