"""A small decoder: shapes that change at each step, 4-bit weights, and faults in both."""

import numpy as np
import onnx
import pytest

import armdebug
from tests.onnx_import import decoders
from tests.onnx_import.decoders import decode, gpt2, in_four_bits, records_of, seeded_weights
from tests.onnx_import.models import onnxruntime_outputs
from workloads.cl.weighted import WeightedWorkload
from workloads.reference import matrix

PROMPTS = [[0, 0, 7], [4, 9, 5]]
HEALTHY = ("identical", "rounding")


def save(model, path):
    onnx.save(model, path)
    return path


def small(is_fused=True):
    return gpt2(seeded_weights(layers=1), 4, is_fused)


def outputs_of(path, arrays):
    names = [value.name for value in onnx.load(path).graph.input]
    return onnxruntime_outputs(path, dict(zip(names, arrays, strict=True)))


@pytest.mark.parametrize("is_fused", [False, True])
def test_each_step_has_its_own_shapes(is_fused, cli, tmp_path):
    path, golden, ours = save(small(is_fused), tmp_path / "m.onnx"), tmp_path / "a", tmp_path / "b"
    inferences = decode(path, PROMPTS, 4, golden)
    assert armdebug.check(path, golden).verdict in HEALTHY
    files = [tmp_path / f"{n}.npy" for n in range(4 * len(inferences))]
    for file, array in zip(files, (x for arrays in inferences for x in arrays), strict=True):
        np.save(file, array)
    result = cli("run", "-m", path, "-d", ",".join(map(str, files)), "-N", "--dump-dir", ours)
    assert result.status == 0, result.err
    logits = armdebug.load(ours).record("logits", inference=3).data
    np.testing.assert_allclose(logits, outputs_of(path, inferences[3])[0], atol=1e-4)
    assert armdebug.diff(golden, ours).verdict in HEALTHY
    assert cli("run", "-m", path, "-d", golden, "-N").status == 0
    assert cli("check", "-m", path, "-d", golden, "-T", "onnxruntime").status == 0


def test_weights_are_packed_once(backend, tmp_path, monkeypatch):
    path, sizes = save(small(), tmp_path / "m.onnx"), []
    pack, pack_on_device = matrix.pack, WeightedWorkload._pack

    def on_host(weights, *others):
        sizes.append(weights.size)
        return pack(weights, *others)

    def on_device(workload, weights, *others):
        sizes.extend(view.info.size for view in weights if view.tensor.constant)
        return pack_on_device(workload, weights, *others)

    monkeypatch.setattr(matrix, "pack", on_host)
    monkeypatch.setattr(WeightedWorkload, "_pack", on_device)
    first, *later = decode(path, PROMPTS, 4)[1:]
    runtime = armdebug.Runtime(
        armdebug.load_network(path, shapes=[x.shape for x in first]), backend
    )
    runtime.run(first)
    assert len(sizes) == 5
    for arrays in later:
        logits = runtime.run(arrays)["logits"]
        np.testing.assert_allclose(logits, outputs_of(path, arrays)[0], atol=1e-4)
    assert len(sizes) == 5


def test_a_shape_that_the_model_fixes_is_still_refused(tmp_path):
    path = save(small(), tmp_path / "m.onnx")
    (arrays,) = decode(path, PROMPTS, 1)
    runtime = armdebug.Runtime(armdebug.load_network(path, shapes=[x.shape for x in arrays]))
    with pytest.raises(armdebug.Error, match="'h_0_past' must have shape"):
        runtime.run([*arrays[:3], arrays[3][:1]])
    with pytest.raises(armdebug.Error, match="do not suit the model"):
        runtime.run([*arrays[:2], np.zeros((2, 2), np.int64), arrays[3]])
    assert runtime.run(arrays)["logits"].shape == (2, 3, 50)


@pytest.mark.parametrize("is_fused", [False, True])
def test_a_mask_that_is_ignored_in_the_fifth_step(is_fused, tmp_path):
    path, name = save(small(is_fused), tmp_path / "m.onnx"), "h_0_/attention"
    faulty = save(decoders.without_mask(small(is_fused), name), tmp_path / "faulty.onnx")
    inferences = decode(path, PROMPTS, 6)
    records = [r for r in records_of(path, inferences) if r.inference != 4]
    records += [r for r in records_of(faulty, inferences) if r.inference == 4]
    report = armdebug.check(path, sorted(records, key=lambda record: record.inference))
    assert [(fault.name, fault.inferences) for fault in report.faults] == [(name, (4,))]
    assert report.culprit.cause.startswith("The mask is ignored")
    armdebug.write_repro(report, tmp_path / "repro")
    (excerpt,) = (tmp_path / "repro").glob("*.onnx")
    assert [node.name for node in onnx.load(excerpt).graph.node] == [name]


def third_as_first(scales):
    return scales[:, [0, 1, 0, 3]]


def lose_zero_point(model):
    decoders.node_named(model, "h_0_/up").input.append("zeros")
    zeros = onnx.numpy_helper.from_array(np.zeros((256, 2), np.uint8), "zeros")
    model.graph.initializer.append(zeros)
    return model


def changed(position, change):
    return lambda model: decoders.with_input(model, "h_0_/up", position, change)


@pytest.mark.parametrize(
    ("plant", "cause"),
    [
        (changed(1, decoders.swap_nibbles), "nibbles of its weights are swapped"),
        (changed(2, lambda x: np.roll(x, -1, 1)), "each block has that of the next"),
        (changed(2, lambda x: x[:, [0, 0, 0, 0]]), "the first one's serves the whole row"),
        (changed(2, third_as_first), "block 2 has that of block 0"),
        (lose_zero_point, "zero point of its weights is ignored"),
    ],
)
@pytest.mark.parametrize("accuracy_level", [0, 4])
def test_faults_in_a_four_bit_product(plant, cause, accuracy_level, tmp_path):
    path = save(in_four_bits(small(), accuracy_level=accuracy_level), tmp_path / "m.onnx")
    inferences = decode(path, PROMPTS, 1)
    assert armdebug.check(path, records_of(path, inferences)).verdict in HEALTHY
    faulty = save(plant(onnx.load(path)), tmp_path / "faulty.onnx")
    report = armdebug.check(path, records_of(faulty, inferences))
    assert [fault.name for fault in report.faults] == ["h_0_/up"]
    assert cause in report.culprit.cause


def test_check_packs_the_weights_once_for_all_steps(tmp_path, monkeypatch):
    path, pack, packed = save(small(), tmp_path / "m.onnx"), matrix.pack, []
    weights = seeded_weights(layers=1)["h.0.mlp.c_fc.weight"].T[None]

    def counting(given, *others):
        packed.append(np.array_equal(given, weights))
        return pack(given, *others)

    monkeypatch.setattr(matrix, "pack", counting)
    assert armdebug.check(path, records_of(path, decode(path, PROMPTS, 4))).verdict in HEALTHY
    assert sum(packed) == 1
