"""`diff`, its metrics, and both commands as the shell and other people's tests see them."""

import json
import math
import re
import shutil
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import armdebug
from armdebug.compare.metrics import measure
from armdebug.compare.replay.precision import prints_as
from armdebug.testing import assert_dump_is_correct, assert_dumps_match
from tests.compare.device import record, recorded, simulate, tampered
from tests.compare.test_scenarios import normal, single
from tests.support import shared, shared_model
from tests.support.oracles import random_inputs

FAULT = {"Add:0:2": tampered(lambda y: y[:, ::-1])}


def dumped(network, folder, *inferences, **options):
    with armdebug.Runtime(network, debug=folder, **options) as runtime:
        for inputs in inferences or [random_inputs(network)]:
            runtime.run(inputs)
    return folder


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


@pytest.fixture
def logs(convnet, as_log):
    return [as_log(simulate(convnet, random_inputs(convnet), faults=f)) for f in ({}, FAULT)]


def test_metrics_by_hand():
    expected = np.float32([[3, 4, np.nan], [np.inf, np.nan, np.inf]])
    actual = np.float32([[3, 3, np.nan], [np.inf, 0, -np.inf]])
    m = measure(expected, actual, np.float32([0.5]))
    assert (m.mismatches, m.nan_mismatches, m.inf_mismatches, m.worst_index) == (3, 1, 1, (0, 1))
    assert (m.max_abs_error, m.relative_error, m.steps) == (1, 0.25, 2)
    assert (m.sqnr, m.cosine) == pytest.approx((10 * math.log10(25), 21 / (5 * math.sqrt(18))))


def test_metrics_of_a_tensor_that_is_split_over_threads():
    a, b = normal(400_000).astype(float), normal(400_000, seed=1).astype(float)
    m = measure(a.astype("f"), b.astype("f"))
    assert (m.max_abs_error, m.worst_index) == (abs(a - b).max(), (abs(a - b).argmax(),))
    assert m.cosine == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b))


def test_large_integers_differ_by_one():
    a, b = ([record("y", np.int64([2**62 + n, 5]))] for n in (0, 1))
    assert armdebug.diff(a, b).verdict == "different"


@given(arrays(np.float32, 8, elements=st.floats(width=32, allow_subnormal=False)))
def test_a_value_prints_as_its_own_text_only(values):
    printed = np.float32([float(f"{value:g}") for value in values])
    assert prints_as(values, printed)
    if 1e-30 < abs(values[0]) < 1e30:
        assert not prints_as(values * np.float32(1.00003), printed)


def test_exact_tensors_are_compared_at_the_texts_precision(convnets, as_log, tmp_path):
    network = convnets["float32"]
    exact = dumped(network, tmp_path / "exact", dump_format="npy")
    for text in (dumped(network, tmp_path / "text"), as_log(armdebug.load(exact))):
        assert armdebug.diff(exact, text).verdict == "identical"


@pytest.mark.parametrize("dump_format", ["text", "npy"])
@pytest.mark.parametrize("has_model", [False, True])
def test_checksums_see_past_six_digits(tmp_path, dump_format, has_model):
    network, x = single("Neg", (1,)), np.float32([1.25])
    a = dumped(network, tmp_path / "a", [x])
    b = dumped(network, tmp_path / "b", [np.nextafter(x, 2)], dump_format=dump_format)
    report = armdebug.diff(a, b, network if has_model else None)
    assert (report.verdict, report.exit_status(), report.exit_status(exact=True)) == (
        "rounding",
        0,
        1,
    )


def test_with_no_model_there_is_only_a_suspect(logs, cli):
    result = cli("diff", *logs)
    assert (result.status, "fault" in result.out.split("Next")[0]) == (1, False)
    assert "the suspect, is Add:0:2" in " ".join(result.out.split())
    assert "with -m" in result.out


def test_the_manifest_names_the_model_while_it_is_unchanged(convnet, logs, tmp_path):
    copy = shutil.copy(convnet.model.path, tmp_path / "copy.tflite")
    folder = dumped(armdebug.load_network(copy), tmp_path / "a")
    assert armdebug.diff(folder, logs[1]).culprit.certain
    assert armdebug.diff(logs[1], folder).culprit.name == "Add:0:2"
    copy.write_bytes(copy.read_bytes() + bytes(4))
    report = armdebug.diff(folder, logs[1])
    assert (report.culprit.certain, "gone or changed" in report.warnings[0]) == (False, True)


def test_a_fault_that_both_runs_have_is_no_difference(convnet, logs):
    assert armdebug.diff(logs[1], logs[1], convnet).verdict == "identical"


def test_a_quantized_run_is_compared_with_a_float_one_in_real_values():
    q, stored = armdebug.Quantization(0.5, 10), np.uint8([0, 10, 13, 200])
    x = np.float32([-5, 0, 1.6, 95])
    floats = recorded(armdebug.Runtime, single("Activation", (4,)), [x])
    report = armdebug.diff(
        floats, recorded(armdebug.Runtime, single("Activation", (4,), "uint8", q), [stored])
    )
    assert (report.verdict, report.layers[1].max_abs_error) == ("rounding", pytest.approx(0.1))


def test_one_huge_value_hides_no_other():
    a, b = ([record("y", np.float32([3e38, 1, 2, last]))] for last in (0.3, 0.4))
    assert armdebug.diff(a, b).verdict == "different"


@pytest.mark.parametrize("damage", ["cut", "short data", "fewer inferences"])
def test_what_is_lost_never_passes(convnet, as_log, cli, damage):
    inputs = [random_inputs(convnet, seed) for seed in (0, 1)]
    whole = as_log(simulate(convnet, *inputs))
    for faults, status in (({}, 2), (FAULT, 1)):
        log = as_log(
            simulate(convnet, *inputs[: 1 if damage == "fewer inferences" else 2], faults=faults)
        )
        text = log.read_text()
        log.write_text(
            {"cut": text[:-20], "short data": re.sub(r", \S+\]\] }\n$", "]] }\n", text)}.get(
                damage, text
            )
        )
        commands = [("diff", whole, log), ("diff", log, whole, "-m", convnet.model.path)]
        commands += [("check", log, "-m", convnet.model.path)] * (damage != "fewer inferences")
        for command in commands:
            result = cli(*command)
            assert (result.status, "Problem" in result.out) == (status, True), command


def test_comparing_nothing_is_trouble(convnet, logs, as_log, cli):
    alone = as_log(list(armdebug.load(logs[0]))[:1])
    other = as_log([record("p", normal(2)), record("q", normal(2), guid=1)])
    for command in (
        ("diff", alone, alone),
        ("diff", logs[0], other),
        ("check", alone, "-m", convnet.model.path),
        ("diff", alone),
    ):
        result = cli(*command)
        assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)


def test_layers_left_out_on_purpose(convnet, tmp_path):
    whole, part = (
        dumped(convnet, tmp_path / "a"),
        dumped(convnet, tmp_path / "b", layers=["image", "Add*"]),
    )
    for report in (armdebug.diff(whole, part), armdebug.check(convnet, part)):
        assert (report.passed, report.compared) == (True, 2)


def test_output_files_are_a_dump_with_one_long_gap(convnet, tmp_path, cli):
    model, x, y = convnet.model.path, tmp_path / "x.npy", tmp_path / "y.txt"
    np.save(x, random_inputs(convnet)[0])
    cli("run", "-m", model, "-d", x, "-w", y)
    assert cli("check", "-m", model, "-d", x, y).status == 0
    np.save(tmp_path / "y.npy", simulate(convnet, [np.load(x)])[-1].data[:, ::-1])
    result = cli("check", "-m", model, "-d", x, tmp_path / "y.npy", "--json", "-")
    assert (result.status, len(strict(result.out)["culprit"]["span"])) == (1, 9)


def test_json_and_terminal(convnet, logs, tmp_path, cli):
    for command in (("check", logs[1]), ("diff", *logs)):
        result = cli(*command, "-m", convnet.model.path, "--json", tmp_path / "r.json", "--all")
        lines, content = result.out.splitlines(), strict((tmp_path / "r.json").read_text())
        assert (result.status, result.err, max(map(len, lines)) <= 80) == (1, "", True)
        assert re.match(r"Different.*10 of 10 tensors compared", lines[0])
        assert content["culprit"].keys() >= {"name", "slot", "inference", "cause", "where", "span"}
        assert (content["verdict"], content["culprit"]["name"]) == ("different", "Add:0:2")
        assert [layer["status"] for layer in content["layers"]].index("different") == 5
        assert content["layers"][5]["max_abs_error"] > 0


def test_json_is_strict_and_names_stay_text(as_log, cli):
    name = 'a"\x1b[31m' + "long" * 40
    a, b = (as_log([record(name, np.float32([0, value]))]) for value in (0, np.nan))
    assert strict(cli("diff", a, b, "--json", "-").out)["layers"][0]["nan_mismatches"] == 1
    lines = cli("diff", a, b, "--all").out.splitlines()
    assert all(line.isprintable() and len(line) <= 80 for line in lines)


def test_diff_defaults_to_the_last_two_runs(convnet, cli):
    for _ in range(2):
        cli("run", "-m", convnet.model.path, "-F")
    assert cli("diff", "--exact").status == cli("check", "-m", convnet.model.path).status == 0


def test_assertions_fail_with_the_report(convnet, logs):
    assert assert_dumps_match(logs[0], logs[0], exact=True).passed
    assert assert_dump_is_correct(convnet, logs[0]).passed
    with pytest.raises(AssertionError, match=r"(?s)Add:0:2 is at\sfault.*Where"):
        assert_dumps_match(*logs, convnet)


def test_memory_does_not_grow_with_the_dump(tmp_path):
    network = armdebug.Network()
    x = network.input("x", (250_000,))
    for _ in range(60):
        x = network.add("Neg", x)
    network.output("y", x)
    a, b = (dumped(network, tmp_path / name, dump_format="npy") for name in "ab")
    for compare in (
        lambda: armdebug.diff(a, b),
        lambda: armdebug.diff(a, b, network),
        lambda: armdebug.check(network, a),
    ):
        compare()  # imports and compiles
        tracemalloc.start()
        report, peak = compare(), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (report.compared, peak < 15e6) == (61, True)


def test_the_shared_float_and_quantized_resnets(tmp_path):
    stored = np.load(shared("inputs", "resnet_int8.npy"))
    runs = {"pretrainedResnet": np.float32(stored) + 128, "pretrainedResnet_quant": stored}
    a, b = (
        dumped(armdebug.load_network(shared_model(n)), tmp_path / n, [x]) for n, x in runs.items()
    )
    report = armdebug.diff(a, b)
    rows = {row.name: row for row in report.layers}
    assert (report.problems, rows["input_1"].max_abs_error) == ([], 0)
    assert rows["Add:0:11:RELU"].metrics.cosine > 0.95
    assert report.culprit is None
