"""TFLite's blocks, composites, signatures and external buffers, and the operators that we lack."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import armdebug
from armdebug.audit import oracles
from armdebug.audit.models import detection
from armdebug.formats.tflite import lender
from armdebug.formats.tflite.builder import ModelBuilder
from armdebug.runtimes.litert import LiteRtRunner
from tests.support import shared

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2, 64)).astype(np.float32)
HEALTHY = ("identical", "rounding")
#: The reference kernels cannot multiply by weights in blocks.
litert_outputs = partial(oracles.litert_outputs, kernels="BUILTIN_WITHOUT_DEFAULT_DELEGATES")


def golden(path, *inferences, **options):
    records = []
    runner = LiteRtRunner(armdebug.load_network(path, **options), records.append)
    for inputs in inferences:
        runner.run(inputs)
    return records


def assert_runs_and_checks(path, *inferences, tolerance=1e-6):
    runtime = armdebug.Runtime(armdebug.load_network(path))
    for inputs in inferences:
        pairs = zip(runtime.run(inputs).values(), litert_outputs(path, inputs), strict=True)
        for ours, expected in pairs:
            np.testing.assert_allclose(ours, expected, tolerance, tolerance, strict=True)
    records = golden(path, *inferences)
    report = armdebug.check(path, records)
    assert report.verdict in HEALTHY
    assert sum(row.status.is_compared for row in report.layers) == len(records)
    return records


def spoiled(records, name):
    return [replace(r, read=lambda r=r: r.data * 1.1) if r.name == name else r for r in records]


def in_blocks(m, packed):
    """int4 weights of [8, 64], in blocks of 32."""
    scales = m.constant(np.linspace(0.01, 0.05, 16, dtype=np.float16).reshape(8, 2))
    tensor = m.graph.tensors[weights := m.constant(packed)]
    tensor.type, tensor.shape = schema.TensorType.INT4, [8, 64]
    tensor.quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(scales, -1, 32),
    )
    return weights


def block_product(path, packed):
    m = ModelBuilder()
    inputs = [m.input(X.shape), in_blocks(m, packed), m.constant(X[0, :8])]
    m.operator("FULLY_CONNECTED", inputs, [m.tensor((2, 8))], "FullyConnectedOptions")
    return m.save(path)


def test_a_product_by_weights_in_blocks(tmp_path):
    packed = RNG.integers(0, 256, (8, 32), np.uint8)
    path = block_product(tmp_path / "m.tflite", packed)
    assert_runs_and_checks(path, [X], tolerance=0.05)  # LiteRT quantizes the input to 8 bits
    faulty = golden(block_product(tmp_path / "faulty.tflite", packed >> 4 | packed << 4), [X])
    report = armdebug.check(path, [r for r in faulty if not r.name.startswith("Constant")])
    assert "nibbles of its weights are swapped" in report.culprit.cause
    armdebug.write_repro(report, tmp_path / "repro")
    (excerpt,) = (tmp_path / "repro").glob("*.tflite")
    np.testing.assert_array_equal(litert_outputs(excerpt, [X]), litert_outputs(path, [X]))


def test_a_lookup_in_a_table_in_blocks(tmp_path):
    m = ModelBuilder()
    inputs = [m.input((3,), "int32"), in_blocks(m, RNG.integers(0, 256, (8, 32), np.uint8))]
    m.operator("EMBEDDING_LOOKUP", inputs, [m.tensor((3, 64))])
    path = m.save(tmp_path / "m.tflite")
    assert_runs_and_checks(path, [np.int32([7, 0, 2])])
    assert armdebug.load_network(path).layers[-1].operator.name == "BlockGather"


def subgraph(m, build, *types):
    """Add a subgraph whose outputs `build` makes of its inputs, and return its number."""
    main, m.graph = m.graph, schema.SubGraphT([], [], [], [])
    m.graph.outputs = build(*(m.input(shape, dtype) for shape, dtype in types))
    m.model.subgraphs.append(m.graph)
    m.graph = main
    return len(m.model.subgraphs) - 1


def composite(m, inputs, number):
    y = m.operator("STABLEHLO_COMPOSITE", inputs, [m.tensor(X.shape)])
    operator = m.graph.operators[-1]
    operator.builtinOptions2Type = schema.BuiltinOptions2.StableHLOCompositeOptions
    operator.builtinOptions2 = schema.StableHLOCompositeOptionsT("test.gate", number, [0, 0, 36, 1])
    return y


def gate(m):
    def build(x):
        y = m.operator("LOGISTIC", [x], [m.tensor(X.shape)])
        y = m.operator("MUL", [y, m.constant(X)], [m.tensor(X.shape)], "MulOptions")
        return [y]

    return subgraph(m, build, (X.shape, "float32"))


def test_a_composite_is_its_decomposition(tmp_path):
    m = ModelBuilder()
    number = gate(m)
    composite(m, [composite(m, [m.input(X.shape)], number)], number)
    path = m.save(tmp_path / "m.tflite")
    records = assert_runs_and_checks(path, [X])
    assert records[-1].name == "Composite:0:1:Mul:1:1"
    report = armdebug.check(path, spoiled(records, records[-1].name))
    assert report.culprit.name.startswith("Composite:0:1")
    armdebug.write_repro(report, tmp_path / "repro")
    (excerpt,) = (tmp_path / "repro").glob("*.tflite")
    np.testing.assert_allclose(litert_outputs(excerpt, [X])[0], X / (1 + np.exp(-X)), 1e-5)


def test_a_composite_that_holds_itself_is_refused(tmp_path):
    m = ModelBuilder()
    composite(m, [m.input(X.shape)], 0)
    with pytest.raises(armdebug.Error, match="nest over 16 deep"):
        armdebug.load_network(m.save(tmp_path / "m.tflite"))


@pytest.mark.parametrize("case", ["int4-blocks/int4_block", "composite/composite"])
def test_the_shared_cases(case):
    path = shared(f"cases/{case}.tflite")
    (slot,) = armdebug.load_network(path).inputs.values()
    assert_runs_and_checks(path, [RNG.random(slot.info.shape, np.float32)], tolerance=0.02)


def test_a_signature_is_chosen_by_name(cli, tmp_path):
    m = ModelBuilder()
    inner = gate(m)
    number = subgraph(m, lambda x: [composite(m, [x], inner)], (X.shape, "float32"))
    m.operator("NEG", [m.input((1,))], [m.tensor((1,))])
    names = [schema.TensorMapT("tokens", 0)], [schema.TensorMapT("logits", 1)]
    m.model.signatureDefs = [schema.SignatureDefT(*names, "decode", number)]
    path = m.save(tmp_path / "m.tflite")
    outputs = armdebug.Runtime(armdebug.load_network(path, subgraph="decode")).run({"tokens": X})
    np.testing.assert_allclose(outputs["logits"], X / (1 + np.exp(-X)), 1e-5)
    np.save(tmp_path / "x.npy", X)
    flags = "-m", path, "-d", tmp_path / "x.npy", "-i", "tokens", "--dump-dir", tmp_path / "dump"
    assert cli("run", *flags, "--signature", "decode", "-T", "tflite").status == 0
    assert armdebug.check(path, tmp_path / "dump").verdict in HEALTHY
    assert cli("run", *flags, "--signature", "fill").err.endswith("'fill', only ['decode']\n")


def with_external_weights(folder, location, length=X.nbytes):
    m = ModelBuilder()
    m.operator("ADD", [m.input(X.shape), weights := m.tensor(X.shape)], [m.tensor(X.shape)])
    m.graph.tensors[weights].externalBuffer = 2**31 + 1
    m.model.externalBufferGroups = [schema.ExternalBufferGroupT(str(location))]
    m.model.externalBuffers = [schema.ExternalBufferT(2**31 + 1, 0, 3, length, "unpacked")]
    folder.mkdir(exist_ok=True)
    return m.save(folder / "m.tflite")


def test_external_buffers_come_from_the_models_folder_only(tmp_path):
    folder, outside = tmp_path / "model", tmp_path / "outside.bin"
    path = with_external_weights(folder, "weights.bin")
    for file in (outside, folder / "weights.bin"):
        file.write_bytes(b"abc" + X.tobytes())
    for runner in (armdebug.Runtime, LiteRtRunner):
        (y,) = runner(armdebug.load_network(path)).run([X]).values()
        np.testing.assert_array_equal(y, 2 * X)
    (folder / "link.bin").symlink_to(outside)
    for location in ("../outside.bin", outside, "link.bin"):
        with pytest.raises(armdebug.Error, match="stays in the model's folder"):
            armdebug.load_network(with_external_weights(folder, location))
    with pytest.raises(armdebug.Error, match="cut off"):
        armdebug.load_network(with_external_weights(folder, "weights.bin", X.nbytes + 1))


def spectrum(m, x):
    z = m.operator("RFFT2D", [x, m.constant(np.int32([2, 64]))], [m.tensor((2, 33), "complex64")])
    return m.operator("COMPLEX_ABS", [z], [m.tensor((2, 33))])


def update(m, x):
    inputs = [x, m.constant(X[:1, :4]), m.constant(np.int32([1, 3]))]
    return m.operator("DYNAMIC_UPDATE_SLICE", inputs, [m.tensor(X.shape)])


def branch(m, x):
    def unary(kind):
        return subgraph(
            m, lambda v: [m.operator(kind, [v], [m.tensor(X.shape)])], (X.shape, "float32")
        )

    total = m.operator("SUM", [x, m.constant(np.int32([0, 1]))], [m.tensor(())])
    sign = m.operator("LESS", [total, m.constant(np.zeros((), "f"))], [m.tensor((), "bool")])
    branches = {"thenSubgraphIndex": unary("EXP"), "elseSubgraphIndex": unary("ABS")}
    return m.operator("IF", [sign, x], [m.tensor(X.shape)], "IfOptions", **branches)


def distinct(m, x):
    flat = m.operator("RESHAPE", [x, m.constant(np.int32([-1]))], [m.tensor((128,))])
    whole = m.operator("ROUND", [flat], [m.tensor((128,))])
    outputs = [m.tensor((1,)), m.tensor((128,), "int32")]
    return m.operator(
        "UNIQUE", [whole], outputs, "UniqueOptions", idxOutType=schema.TensorType.INT32
    )


@pytest.mark.parametrize("build", [spectrum, update, branch, distinct])
def test_litert_runs_and_replays_what_we_lack(build, tmp_path, caplog):
    m = ModelBuilder()
    y = build(m, m.input(X.shape))
    m.operator("NEG", [y], [m.tensor(m.graph.tensors[y].shape)])
    path = m.save(tmp_path / "m.tflite")
    records = assert_runs_and_checks(path, [X], [-3 * X])
    assert "LiteRT runs layer 'StandIn:0:" in caplog.text
    name = next(r.name for r in records if r.name.startswith("StandIn"))
    report = armdebug.check(path, spoiled([r for r in records if not r.slot], name))
    assert report.culprit.name == name
    armdebug.write_repro(report, tmp_path / "repro")


def test_a_branch_that_calls_itself_is_refused(tmp_path):
    m = ModelBuilder()
    branch(m, m.input(X.shape))
    m.graph.operators[-1].builtinOptions.elseSubgraphIndex = 0
    with pytest.raises(armdebug.Error, match="a subgraph calls itself"):
        armdebug.load_network(m.save(tmp_path / "m.tflite"))


def test_litert_draws_random_numbers_for_us(tmp_path):
    m = ModelBuilder()
    shape = m.constant(np.int32(X.shape))
    noise = m.operator("RANDOM_STANDARD_NORMAL", [shape], [m.tensor(X.shape)], "RandomOptions")
    m.operator("ADD", [m.input(X.shape), noise], [m.tensor(X.shape)])
    path, ours = m.save(tmp_path / "m.tflite"), []
    (y,) = armdebug.Runtime(armdebug.load_network(path), debug=ours.append).run([X]).values()
    assert 0.7 < (y - X).std() < 1.3
    assert armdebug.diff(golden(path, [X]), ours, path).verdict == "rounding"


def test_an_open_size_may_change_between_inferences(tmp_path):
    m = ModelBuilder()
    x = m.input((1, 64))
    m.graph.tensors[x].shapeSignature = [-1, 64]
    m.operator(
        "FULLY_CONNECTED", [x, m.constant(X), -1], [m.tensor((1, 2))], "FullyConnectedOptions"
    )
    path = m.save(tmp_path / "m.tflite")
    runtime = armdebug.Runtime(armdebug.load_network(path))
    for rows in (X[:1], X):
        np.testing.assert_allclose(*runtime.run([rows]).values(), rows @ X.T, 1e-5)
    report = armdebug.check(path, golden(path, [X[:1]], [X]))
    assert (report.verdict in HEALTHY, report.layers[-1].shape) == (True, (2, 2))


def test_a_crash_of_litert_is_a_refusal_and_the_next_model_runs(tmp_path):
    model = detection(np.random.default_rng(0), "float", 5, 2)
    sound = model.save(tmp_path / "sound.tflite").read_bytes()
    model.graph.operators[0].customOptions = None
    with pytest.raises(ValueError, match="crashed"):
        lender.static_shapes(model.save(tmp_path / "damaged.tflite").read_bytes())
    assert lender.static_shapes(sound)[-1] == (1,)
