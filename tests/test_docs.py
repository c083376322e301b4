"""The commands and the code in the manual run, on a real Arm NN dump with a planted fault."""

import re
import runpy
import shlex
import shutil
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import armdebug
from tests.accuracy import models as accuracy_models
from tests.onnx_import import models as onnx_models
from tests.support import ROOT
from tests.support.oracles import armnn_dump, random_inputs
from tests.support.tflite import edited, small_convnet, without_bias
from workloads import OPERATORS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture(scope="module")
def material(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    model = small_convnet(folder / "model.tflite", "int8")
    (x,) = random_inputs(armdebug.load_network(model))
    np.save(folder / "input.npy", x)
    np.savetxt(folder / "input.txt", x.ravel(), "%d")
    shutil.copy(armnn_dump(edited(model, without_bias(1)), [x], folder), folder / "device.log")
    return folder


@pytest.fixture
def onnx_material(tmp_path_factory, cli):
    """ONNX Runtime plays the device, as Debian's Arm NN lacks the ONNX parser."""
    folder = tmp_path_factory.mktemp("onnx")
    onnx_models.small_convnet(folder / "model.onnx")
    faulty = onnx_models.small_convnet(folder / "faulty.onnx", bias=False)
    np.save(folder / "x.npy", onnx_models.normal(1, 3, 12, 12))
    result = cli("run", "-m", faulty, "-d", folder / "x.npy", "-T", "onnxruntime", "-p")
    (folder / "device.log").write_text(result.out)
    return folder


@pytest.fixture
def accuracy_material(tmp_path_factory, cli):
    """The app has the photograph's channels reversed."""
    folder, layers = tmp_path_factory.mktemp("accuracy"), accuracy_models.parameters()
    floats = accuracy_models.float_model(folder / "float.tflite", layers)
    accuracy_models.quantized_model(folder / "int8.tflite", layers, stretch={1: 20})
    np.save(folder / "data.npy", accuracy_models.DATA)
    (folder / "photos").mkdir()
    pixels = np.uint8(accuracy_models.DATA[0] * 127.5 + 127.5)
    Image.fromarray(pixels).save(folder / "photos/0.png")
    np.save(folder / "app.npy", pixels[..., [2, 1, 0, 3]] / 127.5 - 1)
    (folder / "app.log").write_text(cli("run", "-m", floats, "-d", folder / "app.npy", "-p").out)
    return folder


@pytest.fixture
def workplace(page, request, tmp_path, monkeypatch):
    is_special = page.stem in ("onnx", "accuracy")
    material = request.getfixturevalue(f"{page.stem}_material" if is_special else "material")
    monkeypatch.chdir(shutil.copytree(material, tmp_path / "work"))
    return tmp_path / "work"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_code(page, workplace, cli):
    for line in "".join(blocks(page, "sh")).splitlines():
        command, _, target = line.partition(" > ")
        program, *words = shlex.split(command, comments=True) or [""]
        if program == "armdebug":
            result = cli(*words)
            faulty = {"device.log", "app.log", "int8"}
            finds_the_fault = words[0] in ("check", "diff") and not faulty.isdisjoint(words)
            assert result.status == finds_the_fault, f"{line}\n{result.out}{result.err}"
            if target:
                (workplace / target).write_text(result.out)
    names = {"__name__": __name__, "armdebug": armdebug, "np": np}
    with mock.patch.dict(OPERATORS):  # the manual adds one
        for code in blocks(page, "python"):
            exec(code, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(((?!https?:)[^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize(
    ("example", "printed"),
    [
        ("find_a_fault", "different in second\nThe bias is missing."),
        ("one_workload", '"data": [[9, 18, 27], [39, 48, 57]] }'),
        ("watch_tensors", "pool         (1, 4)"),
    ],
)
def test_examples(example, printed, capfd):
    runpy.run_path(ROOT / "examples" / f"{example}.py")
    assert printed in capfd.readouterr().out


@pytest.mark.parametrize("command", armdebug.cli.COMMANDS)
def test_help_has_an_example_and_fits_the_terminal(command, cli):
    text = cli(command, "--help").out
    assert re.search(f"example:\n  .*armdebug {command}", text)
    assert max(map(len, text.splitlines())) <= 80
