"""An app's mistakes in preprocessing, made here with NumPy and Pillow, are named by `check`."""

import json
from functools import cache

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

import armdebug
from armdebug import Network, Quantization
from armdebug.compare.preprocessing import changes
from armdebug.compare.preprocessing.changes import Mistake
from tests.support.tflite import small_convnet

SIZE = 48
FILTERS = Image.Resampling


@cache
def photograph(seed=0):
    """Blurred shapes over a gradient, with some grain."""
    rng = np.random.default_rng(seed)
    image = Image.linear_gradient("L").resize((200, 150)).convert("RGB")
    for _ in range(40):
        left, top, width, height = rng.integers((-20, -20, 15, 15), (200, 150, 70, 70)).tolist()
        colour = tuple(rng.integers(0, 256, 3).tolist())
        ImageDraw.Draw(image).ellipse((left, top, left + width, top + height), colour)
    grainy = np.asarray(image.filter(ImageFilter.GaussianBlur(1))) + rng.normal(0, 3, (150, 200, 3))
    return Image.fromarray(grainy.clip(0, 255).astype(np.uint8))


def pixels(filter=FILTERS.BILINEAR, box=None, height=SIZE, seed=0):
    return np.asarray(photograph(seed).resize((SIZE, height), filter, box), np.float32)


def network_of(dtype, shape=(1, SIZE, SIZE, 3)):
    """Its input stands for (pixel - 128) / 128."""
    network = Network()
    x = network.input("image", shape, dtype, Quantization(1 / 128) if dtype == "int8" else None)
    network.output("y", network.add("Activation", x, function="ReLu", name="relu"))
    return network


def stored(x, dtype):
    shifted = np.asarray(x)[None] - 128
    return (
        np.rint(shifted).clip(-128, 127).astype(dtype)
        if dtype == "int8"
        else np.float32(shifted / 128)
    )


def dump_of(network, *inferences):
    records = []
    runtime = armdebug.Runtime(network, debug=records.append)
    for x in inferences:
        runtime.run([x])
    return records


def checked(folder, x, dtype, given):
    network = network_of(dtype)
    if given == "tensor":
        return armdebug.check(network, dump_of(network, stored(x, dtype)), stored(pixels(), dtype))
    photograph().save(folder / "a.png")
    dump = dump_of(network, stored(x, dtype))
    return armdebug.check(network, dump, folder / "a.png", mean=128, std=128)


def padded_rows(x):
    return np.pad(x, [(0, 0), (0, 4), (0, 0)]).ravel()[: x.size].reshape(x.shape)


#: What the app does with pixels that it has resized by a filter, what that is, and its words.
FAULTS = {
    "bgr": (lambda f: pixels(f)[..., ::-1], [Mistake.CHANNELS_REVERSED], "channels reversed"),
    "scale": (lambda f: pixels(f) / 2 + 64, [changes.Rescaled], "another scale:"),
    "mean": (lambda f: pixels(f) - [30, 20, 0], [changes.Rescaled], "another mean:"),
    "both": (lambda f: pixels(f) / 2 + 128, [changes.Rescaled], "another scale and mean"),
    "wrap": (lambda f: (pixels(f) + 128) % 256, [Mistake.SIGNED_BYTES], "signed shift"),
    "planar": (
        lambda f: pixels(f).transpose(2, 0, 1).reshape(SIZE, SIZE, 3),
        *([Mistake.PLANAR], "planar"),
    ),
    "rotated": (lambda f: np.rot90(pixels(f), -1), [changes.Rotated(90)], "90 degrees clockwise"),
    "mirrored": (lambda f: pixels(f)[:, ::-1], [Mistake.MIRRORED], "mirrored"),
    "stride": (lambda f: padded_rows(pixels(f)), [changes.RowStride(144, 156)], "row stride"),
    "cropped": (
        lambda f: pixels(f, (25, 0, 175, 150)),
        *([changes.Cropped], "% of the height, in the centre"),
    ),
    "letterboxed": (
        lambda f: np.pad(pixels(f, height=36), [(6, 6), (0, 0), (0, 0)], constant_values=114),
        *([changes.Letterboxed((0, 6, 0, 6))], "letterboxed"),
    ),
    "two": (
        lambda f: np.rot90(pixels(f), 2)[..., ::-1],
        *([changes.Rotated(180), Mistake.CHANNELS_REVERSED], "180 degrees, and it has its"),
    ),
    "zeros": (lambda f: 0 * pixels(f) + 128, [changes.Constant(0)], "constant"),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    ("dtype", "given", "filter"),
    [
        ("float32", "tensor", FILTERS.BILINEAR),
        ("int8", "tensor", FILTERS.BICUBIC),
        ("float32", "photograph", FILTERS.NEAREST),
        ("int8", "photograph", FILTERS.BILINEAR),
    ],
)
def test_each_fault_is_named(tmp_path, fault, dtype, given, filter):
    app, expected, words = FAULTS[fault]
    report = checked(tmp_path, app(filter), dtype, given)
    (note,) = report.input_changes
    assert (report.verdict, len(note.changes)) == ("inputs-differ", len(expected))
    assert all(e in (c, type(c)) for c, e in zip(note.changes, expected, strict=True))
    assert words in dict(report.summary)["Cause"]
    assert "same inputs" not in report.advice


def test_the_flags_that_would_give_the_dumps_values(tmp_path):
    report = checked(tmp_path, pixels() * 128 / 255 + 128, "float32", "photograph")
    assert "`--mean 0 --std 255`" in report.warnings[0]


def test_pixels_that_were_not_shifted_and_saturate(tmp_path):
    (note,) = checked(tmp_path, pixels() + 128, "int8", "tensor").input_changes
    assert note.changes == (changes.SignedShift(128),)


def test_interleaved_for_planar():
    network, x = network_of("float32", (1, 3, SIZE, SIZE)), stored(pixels(), "float32")
    dump = dump_of(network, x.reshape(1, 3, SIZE, SIZE))
    (note,) = armdebug.check(network, dump, x.transpose(0, 3, 1, 2)).input_changes
    assert note.changes == (Mistake.INTERLEAVED,)


@pytest.mark.parametrize("filter", FILTERS)
@pytest.mark.parametrize(("dtype", "given"), [("int8", "tensor"), ("float32", "photograph")])
def test_another_resize_filter_is_no_fault(tmp_path, filter, dtype, given):
    report = checked(tmp_path, pixels(filter), dtype, given)
    assert report.passed
    assert ["resize filter" in note for note in report.notes] == [True] * (
        filter != FILTERS.BILINEAR
    )


def with_patch():
    x = pixels()
    x[10:14, 10:14] = 255 - x[10:14, 10:14]
    return x


@pytest.mark.parametrize(
    "x",
    [
        *(pixels(seed=seed) for seed in (1, 2, 3)),
        with_patch(),
        pixels() + np.random.default_rng(0).normal(0, 20, (SIZE, SIZE, 3)),
    ],
)
def test_other_values_get_no_cause_and_no_pass(tmp_path, x):
    report = checked(tmp_path, x, "float32", "tensor")
    assert (report.verdict, report.input_changes[0].changes) == ("inputs-differ", ())
    assert "same inputs" in report.advice


def test_diff_says_it_too_and_so_do_the_files(tmp_path, cli):
    model = small_convnet(tmp_path / "m.tflite")
    x = np.random.default_rng(0).random((1, 8, 8, 3), np.float32)
    for name, values in {"a": x, "b": x[..., ::-1] * 255}.items():
        np.save(tmp_path / "x.npy", values)
        cli("run", "-m", model, "-d", tmp_path / "x.npy", "--dump-dir", tmp_path / name)
    files = "--json", tmp_path / "a.json", "--html", tmp_path / "a.html"
    result = cli("diff", tmp_path / "a", tmp_path / "b", *files)
    assert "the right values times 255." in " ".join(result.out.split())
    (found,) = json.loads((tmp_path / "a.json").read_text())["inputs"]
    assert [change["kind"] for change in found["changes"]] == ["ChannelsReversed", "Rescaled"]
    assert (tmp_path / "a.html").read_text().count('<img src="data:image/png') == 2


def test_with_no_input_given_one_that_looks_wrong_is_noted():
    network, x = network_of("int8"), stored(pixels(), "int8")

    def notes(*inferences):
        return armdebug.check(network, dump_of(network, *inferences)).notes

    assert notes(x) == notes(0 * x, x) == []
    assert "is constant, 0 all over" in notes(0 * x)[0]
    assert "fills little of its range" in notes(x // 64)[0]
