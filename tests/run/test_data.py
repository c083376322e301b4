"""Every form of `-d` gives the samples that were saved in it."""

import pickle
import tracemalloc

import numpy as np
import onnx
import pytest
from PIL import Image

from armdebug import Error, Network, Quantization, load_network
from armdebug.run.inputs import read_inputs
from tests.onnx_import import models as onnx_models
from tests.support.tflite import small_convnet

SHAPE = 1, 4, 6, 3
PIXELS = np.random.default_rng(0).integers(0, 256, (11, 4, 6, 3)).astype(np.uint8)
SAMPLES = PIXELS.astype(np.float32) / 8 - 10


def network_of(dtype="float32", names=("x",), shape=SHAPE):
    network = Network()
    for name in names:
        quantization = None if dtype == "float32" else Quantization(0.5, 10)
        network.output(f"{name} out", network.input(name, shape, dtype, quantization))
    return network


def stacked(data, input=0):
    return np.concatenate([inputs[input] for inputs in data])


def each(folder, suffix, write, samples=SAMPLES, prefix=""):
    folder.mkdir(exist_ok=True)
    for number, sample in enumerate(samples):
        write(folder / f"{prefix}{number}{suffix}", sample)
    return folder


def save_picture(path, pixels):
    Image.fromarray(pixels).save(path)


FORMS = {
    "folder": lambda p: each(p, ".npy", np.save),
    "glob": lambda p: each(p, ".npy", np.save) / "*.npy",
    "folder of bytes": lambda p: each(p, ".bin", lambda path, x: x.tofile(path)),
    "folder of text": lambda p: each(p, ".txt", lambda path, x: np.savetxt(path, x.ravel())),
    "folder of archives": lambda p: each(p, ".npz", lambda path, x: np.savez(path, x=x)),
    "array": lambda p: np.save(p, SAMPLES) or f"{p}.npy",
    "array of batches": lambda p: np.save(p, SAMPLES[:, None]) or f"{p}.npy",
    "float64": lambda p: np.save(p, SAMPLES.astype(float)) or f"{p}.npy",
    "fortran": lambda p: np.save(p, np.asfortranarray(SAMPLES)) or f"{p}.npy",
    "bytes": lambda p: SAMPLES.tofile(f"{p}.bin") or f"{p}.bin",
    "archive": lambda p: np.savez_compressed(p, x=SAMPLES) or f"{p}.npz",
    "archive with labels": lambda p: np.savez(p, labels=range(11), images=SAMPLES) or f"{p}.npz",
    "archive of samples": lambda p: np.savez(p, *SAMPLES) or f"{p}.npz",
    "in memory": lambda p: SAMPLES,
    "generator": lambda p: ({"x": x[None]} for x in SAMPLES),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_samples(tmp_path, form):
    data = read_inputs(network_of(), FORMS[form](tmp_path / "data"))
    assert np.array_equal(stacked(data), SAMPLES)
    assert np.array_equal(data[-1][0], SAMPLES[-1:])
    sent = pickle.dumps(data.sample(3))
    assert len(sent) < SAMPLES.nbytes / 2
    assert np.array_equal(pickle.loads(sent).read()[0], SAMPLES[3:4])


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_memory_does_not_grow_with_the_data(tmp_path, save):
    save(tmp_path / "data", np.ones((400, 10_000), np.float32))
    tracemalloc.start()
    data = read_inputs(network_of(shape=(1, 10_000)), list(tmp_path.iterdir()))
    total = sum(x.sum() for (x,) in data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert total == 4e6
    assert peak < 1e6


def test_pictures_with_mean_and_std(tmp_path, caplog):
    folder = each(tmp_path, ".png", save_picture, PIXELS)
    (folder / "labels.txt").write_text("cat")
    assert np.array_equal(stacked(read_inputs(network_of(), folder, mean=80, std=8)), SAMPLES)
    assert "passing over" in caplog.text
    planar = network_of(shape=(1, 3, 4, 6))
    unit = read_inputs(planar, folder, mean=[0.5, 0.4, 0.3], std=0.25)
    expected = (PIXELS / 255 - [0.5, 0.4, 0.3]) / 0.25
    assert np.allclose(stacked(unit), expected.transpose(0, 3, 1, 2), atol=1e-6)


@pytest.mark.parametrize(("dtype", "shift"), [("uint8", 0), ("int8", -128), ("float32", 0)])
def test_pixels_alone_span_an_8_bit_input(tmp_path, caplog, dtype, shift):
    data = read_inputs(network_of(dtype), each(tmp_path, ".png", save_picture, PIXELS))
    assert np.array_equal(stacked(data), PIXELS.astype(int) + shift)
    assert "with no --mean or --std" in caplog.text


def test_a_photograph_is_turned_upright_and_resized(tmp_path):
    lying = np.zeros((40, 80, 3), np.uint8)
    lying[:, :40] = 255
    exif = Image.Exif()
    exif[0x0112] = 6  # turn it clockwise, so that its left side is on top
    Image.fromarray(lying).save(tmp_path / "a.JPG", exif=exif)
    ((x,),) = read_inputs(network_of(), tmp_path / "a.JPG")
    assert x[0, 0].min() > 250
    assert x[0, -1].max() < 5


@pytest.mark.parametrize("form", ["array", "bytes", "folder of text"])
def test_real_values_are_quantized_and_the_run_says_so(tmp_path, caplog, form):
    data = read_inputs(network_of("int8"), FORMS[form](tmp_path / "data"))
    steps = SAMPLES / 0.5
    assert np.array_equal(stacked(data), np.trunc(steps + np.copysign(0.5, steps)) + 10)
    assert caplog.text.count("are quantized for input 'x'") == 1


def test_whole_numbers_among_real_ones_are_real(tmp_path):
    (tmp_path / "a.txt").write_text("0 1")
    (tmp_path / "b.txt").write_text("0 1.5")
    data = read_inputs(network_of("int8", shape=(1, 2)), tmp_path)
    assert stacked(data).tolist() == [[10, 12], [10, 13]]


def test_four_samples_of_bytes_are_not_taken_for_one_of_floats(tmp_path):
    PIXELS[:4].tofile(tmp_path / "x.bin")
    assert np.array_equal(stacked(read_inputs(network_of("uint8"), tmp_path / "x.bin")), PIXELS[:4])


def test_several_inputs_go_by_folder_or_by_name(tmp_path):
    network = network_of(names=("left", "right"))
    folders = [each(tmp_path / n, ".npy", np.save, x) for n, x in (("p", SAMPLES), ("q", -SAMPLES))]
    each(tmp_path / "both", ".npy", np.save, SAMPLES, "left_")
    each(tmp_path / "both", ".npy", np.save, -SAMPLES, "right_")
    np.savez(tmp_path / "both.npz", right=-SAMPLES, left=SAMPLES)
    expanded = sorted((tmp_path / "both").iterdir(), key=lambda p: (p.name[0], len(p.name), p))
    for words in folders, [tmp_path / "both"], expanded, [tmp_path / "both.npz"]:
        data = read_inputs(network, words)
        assert np.array_equal(stacked(data, 0), SAMPLES)
        assert np.array_equal(stacked(data, 1), -SAMPLES)
    (folders[0] / "0.npy").unlink()
    with pytest.raises(Error, match="as many samples each, but have 10 from"):
        read_inputs(network, folders)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.png", b"\x89PNG nonsense", "damaged, or no picture"),
        ("a.bin", b"1234567", r"7 bytes, but input 'x', float32 \[1, 4, 6, 3\], takes 288"),
        ("a.npz", b"PK\x03\x04", "cut off or damaged"),
        ("*.jpg", None, "no file matches"),
        ("absent.npy", None, "No such file"),
        ("", None, "it holds no pictures"),
    ],
)
def test_bad_data_is_refused_by_name(tmp_path, name, content, reason):
    if content:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(Error, match=f"^{tmp_path}.*: .*{reason}"):
        read_inputs(network_of(), tmp_path / name)


def test_the_shells_expansion_and_a_dump_after_the_data(tmp_path, cli):
    model = small_convnet(tmp_path / "m.tflite")
    (slot,) = load_network(model).inputs.values()
    samples = np.random.default_rng(1).random((3, *slot.info.shape), np.float32)
    files = sorted(each(tmp_path / "data", ".npy", np.save, samples).iterdir())
    log = tmp_path / "device.log"
    log.write_text(cli("run", "-m", model, "-d", *files, "-p", "-N").out)
    joined = ",".join(map(str, files))
    for words in (*files, log), (joined, log), (tmp_path / "data", log):
        assert cli("check", "-m", model, "-d", *words).status == 0
    assert cli("check", "-m", model, log, "-d", *files).status == 0
    assert "nputs differ" in cli("check", "-m", model, "-d", files[1], log).out
    assert cli("run", "-m", model, "-d", *files, "-F", "-N").status == 0
    assert cli("check", "-m", model, "-d", *files).status == 0
    refused = cli("check", "-m", model, log, "-d", tmp_path / "data/*", "--csv", files[0])
    assert "one of the inputs" in refused.err


def test_an_open_batch_takes_pictures_and_stacks(tmp_path, cli):
    path = onnx_models.small_convnet(tmp_path / "m.onnx")
    model = onnx.load(path)
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(model, path)
    save_picture(tmp_path / "a.png", PIXELS[0])
    np.save(tmp_path / "x.npy", onnx_models.normal(2, 1, 3, 12, 12))
    for data in "a.png", "x.npy":
        assert cli("run", "-m", path, "-d", tmp_path / data, "--std", "255").status == 0
