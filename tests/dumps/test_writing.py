"""Dump folders lose nothing, and no run harms another's dump or anyone's files."""

import errno
import json
import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import armdebug
from armdebug.dumps.folder import Folder, default_folder, last_two_runs
from armdebug.dumps.record import Origin, Provenance
from armdebug.dumps.write.sinks import open_sink
from tests.dumps.samples import contents, dumped, line, places, random_values, record, saved
from tests.support import ROOT
from workloads import DataType, Quantization

AWKWARD = [
    *("a/b", "a_b", "a\\b", "..", ".", "", "", "../up", "/abs", "x" * 300, "x" * 301, "层" * 200),
    *("é", "e\u0301", "Relu", "relu", "RELU", "relu~1", "a\nb", "a\0b", '"', "-rf", "\udc80"),
    "manifest.jsonl",
]


def test_every_name_slot_and_inference_gets_its_own_file_inside_the_folder(tmp_path):
    keys = [(name, slot, inference) for inference in (0, 1) for name in AWKWARD for slot in (0, 1)]
    sink = open_sink(tmp_path / "dump")
    for number, (name, slot, inference) in enumerate(keys):
        sink.write(record(name, [number], slot, inference))
        if number % (len(keys) // 2) == len(keys) // 2 - 1:
            sink.end_inference()
    dump, files = armdebug.load(tmp_path / "dump"), list((tmp_path / "dump").glob("[!.]*.numpy"))
    assert (places(dump), dump.problems) == (keys, [])
    assert [each.data.item() for each in dump] == list(range(len(keys)))
    assert len({file.name.casefold() for file in files}) == len(keys)
    assert {json.loads(file.read_bytes())["layerName"] for file in files} == set(AWKWARD)
    assert [path.name for path in tmp_path.iterdir()] == ["dump"]


def test_a_plain_name_keeps_arm_nns_file_name(tmp_path):
    names = ["a/b", "a_b", "Conv2D:0:0", "Conv2D:0:0"]
    dumped(tmp_path, *map(record, names), record("Split:0:1", slot=3))
    assert set(contents(tmp_path)) == {
        *("a_b~1.numpy", "a_b.numpy", "Conv2D:0:0.numpy", "Conv2D:0:0~1.numpy"),
        *("Split:0:1~slot3.numpy", "manifest.jsonl"),
    }


def test_a_file_system_that_refuses_colons(tmp_path, monkeypatch):
    def open_on_fat(folder, name, mode="r", original=Folder.open):
        if ":" in name:
            raise OSError(errno.EINVAL, "Invalid argument")
        return original(folder, name, mode)

    monkeypatch.setattr(Folder, "open", open_on_fat)
    assert armdebug.load(dumped(tmp_path, record("Add:0:1")))["Add:0:1"].data.tolist() == [1, 2]
    assert "Add_0_1~1.numpy" in contents(tmp_path)


@pytest.mark.parametrize("dtype", DataType)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 9000)])
def test_npy_is_lossless(tmp_path, dtype, shape):
    values = random_values(dtype, shape)
    loaded = armdebug.load(dumped(tmp_path, record("x", values), format="npy"))["x"]
    assert (loaded.data.dtype, loaded.shape, loaded.exact) == (values.dtype, shape, True)
    assert loaded.data.tobytes() == np.load(tmp_path / "x.npy").tobytes() == values.tobytes()


@pytest.mark.parametrize("dtype", DataType)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 9000)])
def test_text_keeps_the_dtype_and_says_whether_it_is_exact(tmp_path, dtype, shape):
    values = random_values(dtype, shape)
    loaded = armdebug.load(dumped(tmp_path, record("x", values)))["x"]
    assert (loaded.data.dtype, loaded.data.shape) == (values.dtype, shape)
    assert loaded.exact == (values.itemsize <= 2 or values.size == 0)
    with np.errstate(invalid="ignore"):
        got, expected = loaded.data.astype(float), values.astype(float)
    np.testing.assert_allclose(got, expected, 0 if loaded.exact else 5.2e-6)


def test_the_manifest_holds_what_the_text_lacks(tmp_path):
    provenance = Provenance(
        backends=("GpuAcc",), model_path="m.tflite", model_sha256="ab", layers=("C*",)
    )
    quantization, origin = Quantization([0.1, 0.2], 0, 0), Origin("Addition", "GpuAcc", (("a", 1),))
    written = record("z", np.int8([1, 2]), quantization=quantization, origin=origin)
    close = [record("b", [1]), record("a", [np.nextafter(np.float32(1), 2)]), record("c", [1])]
    dump = armdebug.load(dumped(tmp_path, written, *close, provenance=provenance))
    assert [each.name for each in dump] == ["z", "b", "a", "c"]
    assert (dump.provenance, dump["z"].info, dump["z"].origin) == (provenance, written.info, origin)
    assert dump["a"].data == dump["b"].data
    assert dump["a"].checksum != dump["b"].checksum == dump["c"].checksum


def test_earlier_dumps_become_siblings(tmp_path, caplog):
    folder = tmp_path / "dump"
    saved(tmp_path, "mine", "dump.1")
    early = armdebug.load(dumped(folder, record("x", [0])))
    for number in (1, 2):
        dumped(folder, record("x", [number]))
    runs = [tmp_path / name for name in ("dump.2", "dump.3", "dump")]
    assert [armdebug.load(run)["x"].data.item() for run in runs] == [0, 1, 2]
    assert early["x"].data.item() == 0
    assert last_two_runs(folder) == (runs[1], runs[2])
    assert (tmp_path / "dump.1").read_text() == "mine"
    size = sum(len(data) for run in runs[:2] for data in contents(run).values())
    assert f"{runs[1]}; 2 earlier dumps take {size / 1000:.1f} kB" in caplog.text


def test_arm_nns_own_dump_is_kept_too(tmp_path):
    (tmp_path / "dump").mkdir()
    saved(tmp_path / "dump", line("old"), "old.numpy")
    dumped(tmp_path / "dump", record("new"))
    assert contents(tmp_path / "dump.1") == {"old.numpy": line("old").encode()}


@pytest.mark.parametrize("name", ["notes.txt", "mine.numpy", "weights.npy", "manifest.jsonl"])
@pytest.mark.parametrize("beside_a_dump", [False, True])
def test_a_folder_with_other_files_is_refused(tmp_path, name, beside_a_dump):
    folder = tmp_path / "dump"
    folder.mkdir()
    if beside_a_dump:
        dumped(folder, record("x"))
    before = contents(saved(folder, '{"mine": 1}', name).parent)
    with pytest.raises(armdebug.Error, match=f"holds '{name}'"):
        open_sink(folder)
    assert (contents(folder), list(tmp_path.iterdir())) == (before, [folder])


def test_a_run_goes_on_in_its_own_dump_after_another_takes_the_name(tmp_path):
    first = open_sink(tmp_path / "dump")
    first.write(record("x", [1]))
    first.end_inference()
    dumped(tmp_path / "dump", record("x", [9]))
    first.write(record("x", [2], inference=1))
    first.end_inference()
    assert [each.data.item() for each in armdebug.load(tmp_path / "dump.1")] == [1, 2]
    assert [each.data.item() for each in armdebug.load(tmp_path / "dump")] == [9]


def test_runs_at_once_each_get_a_whole_dump(tmp_path):
    def run(number):
        dumped(tmp_path / "dump", *(record(name, [number]) for name in "abc"))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(40)))
    dumps = list(map(armdebug.load, tmp_path.iterdir()))
    held = sorted([each.data.item() for each in dump] for dump in dumps)
    assert held == [[number] * 3 for number in range(40)]
    assert not any(dump.problems for dump in dumps)


def test_a_killed_run_is_readable_and_incomplete(tmp_path):
    code = (
        "import os, sys; from tests.dumps.samples import *;"
        "open_sink(sys.argv[1], format='npy').write(record('x')); os.kill(os.getpid(), 9)"
    )
    killed = subprocess.run([sys.executable, "-c", code, tmp_path / "dump"], cwd=ROOT)
    assert killed.returncode == -signal.SIGKILL
    dumped(tmp_path / "dump", record("y"))
    dump = armdebug.load(tmp_path / "dump.1")
    assert dump["x"].data.tolist() == [1, 2]
    assert "incomplete" in str(dump.problems[0])


@pytest.mark.parametrize("size", [10_000, 100_000])
def test_a_full_disk(tmp_path, size):
    dumped(tmp_path / "compiled", record("x"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
    try:
        with pytest.raises(armdebug.Error, match="dump: File too large; the dump is incomplete"):
            dumped(tmp_path / "dump", record("small"), record("large", np.ones(size, np.float32)))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    dump = armdebug.load(tmp_path / "dump")
    assert dump["small"].data.tolist() == [1, 2]
    assert [problem.name for problem in dump.problems] == ["large", None]


def test_fewer_inferences_than_planned(tmp_path):
    dump = armdebug.load(dumped(tmp_path, record("x"), provenance=Provenance(inferences=3)))
    assert "inference 1 of 3 planned" in str(dump.problems[0])


def test_an_inference_that_failed_stays_incomplete_after_the_next(tmp_path):
    dump = armdebug.load(dumped(tmp_path, record("x"), record("x", inference=1)))
    assert "inference 0 stopped on an error" in str(dump.problems[0])


@pytest.mark.usefixtures("cli")
class TestTheDefaultFolder:
    def test_is_private_and_is_what_load_opens(self):
        default_folder().mkdir(0o755)
        for number in (1, 2):
            dumped(default_folder(), record("x", [number]))
        assert [run.stat().st_mode & 0o777 for run in last_two_runs()] == [0o700, 0o700]
        assert armdebug.load()["x"].data.item() == 2

    def test_may_not_be_a_symlink(self, tmp_path):
        (tmp_path / "elsewhere").mkdir()
        default_folder().symlink_to(tmp_path / "elsewhere")
        for use in (lambda: open_sink(default_folder()), armdebug.load):
            with pytest.raises(armdebug.Error, match="symbolic link"):
                use()
        assert contents(tmp_path / "elsewhere") == {}

    def test_may_not_be_another_users(self, monkeypatch):
        default_folder().mkdir()
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        with pytest.raises(armdebug.Error, match="another user"):
            open_sink(default_folder())

    def test_says_how_to_fill_it(self):
        for use in (armdebug.load, last_two_runs):
            with pytest.raises(armdebug.Error, match="run -F"):
                use()


def test_a_file_in_the_folders_place_is_kept(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(armdebug.Error, match="notes: cannot dump there: Not a directory"):
        open_sink(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"
