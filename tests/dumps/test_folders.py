"""Reading folders and archives: ours, Arm NN's and NumPy's."""

import zipfile
from pathlib import Path

import numpy as np
import pytest

import armdebug
from armdebug.dumps.record import checksum
from tests.dumps.samples import dumped, line, places, record, saved


def arm_nn_folder(folder, names):
    for guid, name in enumerate(sorted(names)):
        saved(folder, line(name, guid=guid), f"{name}.numpy")
    return folder


@pytest.mark.parametrize(
    "names",
    [
        [
            *("", "serving_default_x:0", "Constant:w:0:99", "convert_fp32_to_fp16-0-x"),
            *("Conv2D:0:2", "Conv2D:0:2:RELU6", "Activation:RELU:0:3"),
            *("folded-Pad:0:1-into-Conv2D:0:4", "fused-Add:0:9:RELU-into-Add:0:9"),
            *("Reshape_for:FullyConnected:0:10", "FullyConnected:0:10", "ExpandDims:0:10"),
            *("ExpandDims:0:10:RELU", "convert_fp16_to_fp32-0-Identity"),
        ],
        [
            "",
            "ConstantBias:2",
            "Convolution2d:2",
            "BoundedReLu:2",
            "Reshape:10",
            "FullyConnected:10",
        ],
    ],
)
def test_arm_nns_folder_is_ordered_by_operator_index(tmp_path, names):
    dump = armdebug.load(arm_nn_folder(tmp_path, names))
    assert ([each.name for each in dump], dump.ordered, dump.problems) == (names, False, [])


def test_a_network_gives_the_order(tmp_path):
    network = armdebug.Network()
    x = network.input("zeta", (2,))
    network.add("Addition", network.add("Addition", x, x, name="omega"), x, name="alpha")
    dump = armdebug.load(arm_nn_folder(tmp_path, ["alpha", "omega", "zeta"]), network)
    assert ([each.name for each in dump], dump.ordered) == (["zeta", "omega", "alpha"], True)


def test_damaged_files_in_arm_nns_folder_are_named(tmp_path):
    arm_nn_folder(tmp_path, ["a"])
    saved(tmp_path, line("b")[:-6], "b.numpy")
    saved(tmp_path, "", "c.numpy")
    dump = armdebug.load(tmp_path)
    assert (places(dump), [each.name for each in dump.problems]) == ([("a", 0, 0)], ["b", "c"])


def test_our_text_files_without_their_manifest(tmp_path):
    keys = [(name, 0, inference) for inference in (0, 1) for name in ("in/put", "Add:0:0")]
    dumped(tmp_path, *(record(name, inference=inference) for name, _, inference in keys))
    (tmp_path / "manifest.jsonl").unlink()
    assert places(armdebug.load(tmp_path)) == keys


def test_a_folder_of_npy_files(tmp_path):
    values = np.arange(6.0).reshape(2, 3)
    np.save(tmp_path / "layer10.npy", np.asfortranarray(values).astype(">f4"))
    np.save(tmp_path / "layer9.npy", values)
    np.save(tmp_path / "objects.npy", np.array([print]))
    saved(tmp_path, (tmp_path / "layer9.npy").read_bytes()[:-1], "cut.npy")
    dump = armdebug.load(tmp_path)
    assert [(each.name, each.data.dtype) for each in dump] == [("layer9", "f8"), ("layer10", "f4")]
    assert all(np.array_equal(each.data, values) for each in dump)
    assert [each.name for each in dump.problems] == ["cut", "objects"]


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpys_npz_keeps_its_order(tmp_path, save):
    save(tmp_path / "a.npz", **{"z/1": np.int8([1]), "a": np.zeros(100_000, np.float32)})
    dump = armdebug.load(tmp_path / "a.npz")
    assert [(each.name, each.data.sum()) for each in dump] == [("z/1", 1), ("a", 0)]


def test_an_npy_header_cannot_ask_for_more_than_the_file_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2_000_000_000,)}
        np.lib.format.write_array_header_1_0(file, header)
    assert "cut off" in str(armdebug.load(tmp_path / "a.npz").problems[0])


def test_files_of_ours_that_were_removed_or_edited(tmp_path):
    dumped(tmp_path, *(record(name, np.uint8([1, 2])) for name in "abcd"))
    (tmp_path / "a.numpy").unlink()
    saved(tmp_path, line("b", "[1, 2, 3]", [3]), "b.numpy")
    saved(tmp_path, line("c", "[1, 256]"), "c.numpy")
    saved(tmp_path, line("d", "[1, 200]"), "d.numpy")
    dump = armdebug.load(tmp_path)
    assert [each.name for each in dump.problems] == ["a", "b"]
    assert dump["d"].data.tolist() == [1, 200]
    with pytest.raises(armdebug.DamagedRecordError, match="not uint8"):
        dump["c"].read()


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ('"a.numpy"', '"../a.numpy"', "missing"),
        ('"shape": [2]', '"shape": 2', "line 2 of manifest"),
    ],
)
def test_a_damaged_manifest(tmp_path, old, new, problem):
    saved(tmp_path, line("a"), "a.numpy")
    folder = dumped(tmp_path / "dump", record("a"), record("b"))
    saved(folder, (folder / "manifest.jsonl").read_text().replace(old, new, 1), "manifest.jsonl")
    dump = armdebug.load(folder)
    assert places(dump) == [("b", 0, 0)]
    assert problem in str(dump.problems[0])


def test_a_dump_of_a_later_version_is_refused(tmp_path):
    saved(tmp_path, '{"format": "armdebug-dump", "version": 99}\n', "manifest.jsonl")
    with pytest.raises(armdebug.Error, match="version 99 needs a newer armdebug"):
        armdebug.load(tmp_path)


@pytest.mark.parametrize("name", ["text", "npy", "dump.npz"])
def test_dumps_of_version_1_open_whole(name):
    """These files are frozen: a change that fails here breaks the dumps that users hold."""
    dump = armdebug.load(Path(__file__).with_name("version1") / name)
    assert (dump.problems, dump.provenance.backends) == ([], ("CpuRef",))
    assert [
        (*place, each.data.tolist()) for place, each in zip(places(dump), dump, strict=True)
    ] == [
        ("in/put", 0, 0, [[0.5, -1.25]]),
        ("quantize", 0, 0, [[5, -2]]),
        ("in/put", 0, 1, [[2, 100]]),
        ("quantize", 0, 1, [[11, 127]]),
    ]
    quantized = dump["quantize"]
    assert quantized.data.dtype == np.int8
    assert quantized.info.quantization == armdebug.Quantization(0.25, 3)
    assert (quantized.origin.operator, quantized.origin.inputs) == ("Quantize", (("in/put", 0),))
    assert quantized.checksum == checksum(np.int8([5, -2]))
