"""`diff` of a float run and a quantized one."""

import shutil

import numpy as np
import pytest

import armdebug
from tests.accuracy import test_onnx
from tests.accuracy.models import DATA, LAYERS, float_model, parameters, quantized_model


def runs(folder, cli, form, **spoiling):
    """The words that name two dumps and what is known of their models."""
    folder.mkdir(exist_ok=True)
    floats = float_model(folder / "float.tflite", parameters())
    models = floats, quantized_model(folder / "int8.tflite", parameters(), **spoiling)
    np.save(folder / "x.npy", DATA[:2])
    dumps = [model.with_suffix("") for model in models]
    for model, dump in zip(models, dumps, strict=True):
        if form == "manifests":
            cli("run", "-m", model, "-d", folder / "x.npy", "--dump-dir", dump)
        else:
            dump.write_text(cli("run", "-m", model, "-d", folder / "x.npy", "-p", "-N").out)
    named = {"manifests": [], "both": models, "quantized": models[1:]}[form]
    return [*dumps, *(word for model in named for word in ("-m", model))]


@pytest.mark.parametrize("form", ["manifests", "both", "quantized"])
@pytest.mark.parametrize("factor", [20, 1 / 20])
def test_a_spoiled_scale_is_the_suspect(tmp_path, cli, form, factor):
    healthy = cli("diff", *runs(tmp_path / "healthy", cli, form), "--all").out
    assert "no layer stands out" in " ".join(healthy.split())
    rows = [line.split() for line in healthy.splitlines() if line.endswith(" dB")]
    assert len(rows) == 2 * 4
    assert min(float(row[-2]) for row in rows) > 30  # nothing before a ReLU is compared
    assert "q " not in healthy
    assert " -m" not in healthy
    spoiled = cli("diff", *runs(tmp_path / "spoiled", cli, form, stretch={1: factor}))
    assert spoiled.status == 1
    assert f"the suspect is {LAYERS[1]}," in " ".join(spoiled.out.split())


def test_either_run_may_come_first_and_the_page_is_written(tmp_path, cli):
    floats, quantized = runs(tmp_path, cli, "manifests", stretch={0: 20})
    assert armdebug.diff(quantized, floats).culprit.name == LAYERS[0]
    assert cli("diff", floats, quantized, "--html", tmp_path / "a.html").status == 1
    assert LAYERS[0] in (tmp_path / "a.html").read_text()


def test_other_inputs_blame_no_layer(tmp_path, cli):
    floats, quantized, *model = runs(tmp_path, cli, "quantized")
    np.save(tmp_path / "x.npy", DATA[:2, ::-1])
    quantized.write_text(cli("run", *model, "-d", tmp_path / "x.npy", "-p", "-N").out)
    report = armdebug.diff(floats, quantized, model[1])
    assert (report.verdict, report.culprit) == ("inputs-differ", None)
    assert "top for bottom" in report.warnings[0]


def test_with_the_models_gone_the_names_pair_them(tmp_path, cli):
    dumps = runs(tmp_path, cli, "manifests")
    for model in tmp_path.glob("*.tflite"):
        model.unlink()
    report = armdebug.diff(*dumps)
    results = [row for row in report.layers if row.total and "Conv" in row.name and row.inference]
    assert [row.name for row in results] == [f"{LAYERS[0]}:RELU", f"{LAYERS[1]}:RELU", LAYERS[2]]
    assert all(row.total.steps is None for row in results)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_onnx_runtimes_dumps(tmp_path, cli, form):
    floats = test_onnx.network(tmp_path / "float.onnx")
    healthy = shutil.copy(test_onnx.quantized(floats, form), tmp_path / "healthy.onnx")
    spoiled = test_onnx.spoiled(tmp_path / "quantized.onnx", "l_scale", lambda x: 20 * x)
    np.save(tmp_path / "x.npy", test_onnx.DATA[0])
    for model in floats, healthy, spoiled:
        words = "-d", tmp_path / "x.npy", "-T", "onnxruntime", "--dump-dir", tmp_path / model.stem
        assert cli("run", "-m", model, *words).status == 0
    report = armdebug.diff(tmp_path / "float", tmp_path / "healthy")
    assert report.culprit is None
    assert report.compared == 8
    assert min(row.total.sqnr for row in report.layers) > 25
    assert armdebug.diff(tmp_path / "float", tmp_path / "quantized").culprit.name.startswith("left")
