"""Dumps as they arrive from a device: packed, split into lines, renamed, or shared by a fork."""

import bz2
import gzip
import lzma
import os
import shutil
import tarfile
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import armdebug
from armdebug.dumps.problems import DumpError

LOGCAT = "01-02 10:11:{:02}.345 {:5}   456 I armnn   : "


def contents(dump):
    assert not dump.problems
    return [(r.name, r.slot, r.inference, r.data.tolist()) for r in dump]


@pytest.fixture(params=["text", "npy"])
def folder(tmp_path, request):
    network = armdebug.Network()
    x = network.add("Neg", network.input("in/put", (2, 3)), name="Neg:0:0")
    network.output("y", network.add("Abs", x, name="Neg_0_0"))
    runtime = armdebug.Runtime(network, debug=tmp_path / "dump", dump_format=request.param)
    for number in range(3):
        runtime.run([np.full((2, 3), number + 0.5, np.float32)])
    return tmp_path / "dump"


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar", "bztar"])
@pytest.mark.parametrize("has_top", [False, True])
def test_an_archive_is_its_folder(folder, form, has_top):
    (folder / "._manifest.jsonl").write_bytes(b"\0\5\x16\7")
    root, inner = (folder.parent, folder.name) if has_top else (folder, ".")
    packed = shutil.make_archive(folder.parent / "packed", form, root, inner)
    assert contents(armdebug.load(packed)) == contents(armdebug.load(folder))
    assert armdebug.load(packed).inferences == 3


def test_an_archive_of_two_dumps_is_refused(folder, tmp_path):
    with tarfile.open(tmp_path / "two.tar.gz", "w:gz") as tar:
        tar.add(folder, "dump")
        tar.add(folder, "dump.1")
    with pytest.raises(DumpError, match=r"two\.tar\.gz: it holds 2 dumps"):
        armdebug.load(tmp_path / "two.tar.gz")


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_a_cut_archive_never_reads_as_whole(folder, form, cli):
    packed = shutil.make_archive(folder.parent / "packed", form, folder)
    os.truncate(packed, os.stat(packed).st_size // 3)  # noqa: PTH116
    result = cli("ls", packed)
    assert (result.status, "packed" in result.err) == (2, True)


def test_a_member_s_name_leads_nowhere(tmp_path):
    (tmp_path / "inner").mkdir()
    with zipfile.ZipFile(tmp_path / "inner/a.zip", "w") as packed:
        for name in ("../x.numpy", "/y.numpy"):
            packed.writestr(name, armdebug.format_record([1], name=name))
    assert len(armdebug.load(tmp_path / "inner/a.zip")) == 2
    assert [path.name for path in tmp_path.rglob("*")] == ["inner", "a.zip"]


def test_what_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("armdebug.dumps.read.source.MAX_UNPACKED_BYTES", 1 << 20)
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_BZIP2) as packed:
        packed.writestr("a.log", bytes(2 << 20))
    (tmp_path / "a.xz").write_bytes(lzma.compress(bytes(2 << 20)))
    for name in ("a.zip", "a.xz"):
        with pytest.raises(DumpError, match="over the limit"):
            armdebug.load(tmp_path / name)


@pytest.mark.parametrize("module", [gzip, lzma, bz2, zipfile])
def test_a_compressed_log(tmp_path, module):
    text, path = armdebug.format_record([1, 2], name="x"), tmp_path / "device.log.packed"
    if module is zipfile:
        with zipfile.ZipFile(path, "w") as packed:
            packed.writestr("logs/device.log", text)
    else:
        path.write_bytes(module.compress(text))
    assert contents(armdebug.load(path)) == [("x", 0, 0, [1, 2])]


def test_a_folder_survives_a_copy_that_has_no_colons(folder):
    before = contents(armdebug.load(folder))
    for path in list(folder.iterdir()):
        path.rename(path.with_name(path.name.replace(":", "_")))
    assert contents(armdebug.load(folder)) == before


def split(arrays, width, prefix="", end="\n"):
    lines = []
    for guid, values in enumerate(arrays):
        text = armdebug.format_record(values, guid, f"Conv2D:0:{guid}").decode().rstrip()
        for start in range(0, len(text), width):
            lines.append(
                prefix.format(len(lines) % 60, 10 ** (start % 3)) + text[start : start + width]
            )
    return [line + end for line in lines]


@settings(max_examples=60, deadline=None)
@given(st.integers(20, 300), st.sampled_from(["", LOGCAT, "V/armnn({1:5}): "]), st.booleans())
def test_split_records_are_rejoined(tmp_path_factory, width, prefix, is_crlf):
    rng = np.random.default_rng(width)
    arrays = [np.float32(rng.integers(-9999, 9999, (2, n)) / 4) for n in (40, 1, 90)]
    lines = split(arrays, width, prefix, "\r\n" if is_crlf else "\n")
    lines.insert(-1, "01-02 10:11:12.345   999   999 W other   : 5, 6 [x]\n")
    path = tmp_path_factory.mktemp("split") / "device.log"
    path.write_bytes("".join(lines).encode())
    assert [x[3] for x in contents(armdebug.load(path))] == [x.tolist() for x in arrays]


def test_a_split_record_that_lost_a_line_stays_cut(tmp_path):
    lines = split([np.arange(200), np.arange(200)], 100, LOGCAT)
    del lines[4]
    (tmp_path / "device.log").write_text("".join(lines))
    dump = armdebug.load(tmp_path / "device.log")
    assert [record.name for record in dump] == ["Conv2D:0:1"]
    assert [(p.name, "line 1," in p.message) for p in dump.problems] == [("Conv2D:0:0", True)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_an_npz_that_was_opened_before_a_fork(tmp_path):
    arrays = {f"t{n}": np.full(20_000, n, np.float32) for n in range(40)}
    np.savez(tmp_path / "a.npz", **arrays)
    dump, children = armdebug.load(tmp_path / "a.npz"), []
    for _ in range(3):
        if not (child := os.fork()):
            try:
                os._exit(any((r.read() != arrays[r.name]).any() for _ in range(5) for r in dump))
            finally:
                os._exit(2)
        children.append(child)
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]


def test_a_folder_for_each_inference(tmp_path):
    for number in (0, 2, 10):
        (tmp_path / f"Result_{number}/block").mkdir(parents=True)
        np.savetxt(tmp_path / f"Result_{number}/block/out.txt", [number, 1])
    (tmp_path / "Result_0/README.txt").write_text("Saved on Tuesday.")
    expected = [("block/out", 0, n, [number, 1]) for n, number in enumerate((0, 2, 10))]
    assert contents(armdebug.load(tmp_path)) == expected
