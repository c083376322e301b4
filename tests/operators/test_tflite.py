"""What real TFLite files hold besides operators: packed weights, open shapes, subgraphs, damage."""

import contextlib
import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import armdebug
from armdebug.audit.oracles import onnx_node
from armdebug.audit.recipes import int32
from armdebug.audit.samples import all_cases
from armdebug.runtimes.litert import LiteRtRunner
from tests.support import SHARED, shared_model
from tests.support.oracles import litert_outputs, random_inputs
from tests.support.tflite import ModelBuilder
from workloads import Error

RNG = np.random.default_rng(5)
X, WEIGHTS = RNG.normal(size=(2, 8)).astype(np.float32), RNG.integers(-7, 8, (4, 8), np.int8)
SCALES = np.float32([0.5, 0.25, 0.125, 1])


def run(path, inputs, backend="CpuRef", **options):
    return list(
        armdebug.Runtime(armdebug.load_network(path, **options), [backend]).run(inputs).values()
    )


def names(path, **options):
    return [layer.name for layer in armdebug.load_network(path, **options).layers]


def dense_layer(m, weights, path):
    inputs = [m.input(X.shape, name="x"), weights, -1]
    m.operator("FULLY_CONNECTED", inputs, [m.tensor((2, 4))], "FullyConnectedOptions")
    return m.save(path / "model.tflite")


def float16_weights(m):
    return m.operator(
        "DEQUANTIZE", [m.constant(np.float16(WEIGHTS * SCALES[:, None]))], [m.tensor((4, 8))]
    )


def int8_weights(m):
    return m.constant(WEIGHTS, (SCALES, 0, 0))


def int8_weights_labelled_uint8(m):
    return m.constant((WEIGHTS * np.int8(SCALES * 8)[:, None]).view(np.uint8), (0.125, 0))


def int4_weights(m):
    index = m.constant(WEIGHTS, (SCALES, 0, 0))
    nibbles = WEIGHTS.view(np.uint8).ravel() & 15
    m.graph.tensors[index].type = schema.TensorType.INT4
    m.model.buffers[-1].data = nibbles[::2] | nibbles[1::2] << 4
    return index


def sparse_weights(m, dense=None):
    """In blocks of 2 by 4, of which those that are all zero are left out."""
    dense = np.float32(WEIGHTS * SCALES[:, None]) if dense is None else dense
    blocks = dense.reshape(2, 2, 2, 4).swapaxes(1, 2)
    held = blocks.any(axis=(2, 3))
    index = m.constant(blocks[held].ravel())
    levels = [schema.DimensionMetadataT() for _ in range(4)]
    for level, size in zip(levels, blocks.shape, strict=True):
        level.denseSize = size
    rows = levels[1]
    rows.format = schema.DimensionType.SPARSE_CSR
    rows.arraySegmentsType = rows.arrayIndicesType = schema.SparseIndexVector.Int32Vector
    rows.arraySegments, rows.arrayIndices = schema.Int32VectorT(), schema.Int32VectorT()
    rows.arraySegments.values = [0, *np.cumsum(held.sum(axis=1)).tolist()]
    rows.arrayIndices.values = held.nonzero()[1].tolist()
    tensor = m.graph.tensors[index]
    tensor.shape, tensor.sparsity = [4, 8], schema.SparsityParametersT()
    tensor.sparsity.traversalOrder, tensor.sparsity.blockMap = [0, 1, 2, 3], [0, 1]
    tensor.sparsity.dimMetadata = levels
    return m.operator("DENSIFY", [index], [m.tensor((4, 8))])


PACKED = [float16_weights, int8_weights, int8_weights_labelled_uint8, int4_weights, sparse_weights]


@pytest.mark.parametrize("weights", PACKED)
def test_packed_weights_become_floats(weights, backend, tmp_path):
    m = ModelBuilder()
    path = dense_layer(m, weights(m), tmp_path)
    (ours,) = run(path, [X], backend)
    np.testing.assert_allclose(ours, X @ (WEIGHTS * SCALES[:, None]).T, 1e-5, 1e-5)
    is_hybrid = "int" in weights.__name__
    assert armdebug.load_network(path).layers[-1].node.hybrid == is_hybrid
    # LiteRT rounds a hybrid layer's input to 8 bits.
    slack = np.abs(X).max() / 254 * np.abs(WEIGHTS).sum(axis=1).max() if is_hybrid else 1e-5
    np.testing.assert_allclose(ours, litert_outputs(path, [X])[0], 1e-5, slack)


def test_sparse_blocks_that_are_left_out_are_zeros(tmp_path):
    dense, m = np.float32(WEIGHTS), ModelBuilder()
    dense[:2, :4] = 0
    path = dense_layer(m, sparse_weights(m, dense), tmp_path)
    np.testing.assert_allclose(run(path, [X])[0], litert_outputs(path, [X])[0], 1e-5)


def test_a_quantized_embedding_table_gives_floats(tmp_path):
    m, rows = ModelBuilder(), int32([3, 0, 3])
    m.operator("EMBEDDING_LOOKUP", [m.input((3,), "int32"), int8_weights(m)], [m.tensor((3, 8))])
    path = m.save(tmp_path / "model.tflite")
    np.testing.assert_array_equal(run(path, [rows])[0], litert_outputs(path, [rows])[0])


def test_a_bias_may_lack_its_scale_and_have_two_axes(tmp_path):
    m, x = ModelBuilder(), np.int8([[2] * 8])
    inputs = [m.input((1, 8), "int8", (0.5, 0)), int8_weights(m), m.constant(int32([[8] * 4]))]
    m.operator("FULLY_CONNECTED", inputs, [m.tensor((1, 4), "int8", (0.125, 0))])
    expected = (WEIGHTS.sum(axis=1) + 4) * SCALES * 8
    assert run(m.save(tmp_path / "model.tflite"), [x])[0].tolist() == [
        expected.clip(-128, 127).tolist()
    ]


def flattening(path):
    """As converters write `x.reshape(len(x), -1)` where the batch is open."""
    m = ModelBuilder()
    x = m.input((1, 2, 3), name="x")
    m.graph.tensors[x].shapeSignature = [-1, 2, 3]
    shape = m.operator("SHAPE", [x], [m.tensor((3,), "int32")], "ShapeOptions", outType=2)
    bounds = [m.constant(int32([n])) for n in (0, 1, 1)]
    options = "StridedSliceOptions"
    batch = m.operator(
        "STRIDED_SLICE", [shape, *bounds], [m.tensor((), "int32")], options, shrinkAxisMask=1
    )
    parts = [batch, m.constant(int32(-1))]
    target = m.operator("PACK", parts, [m.tensor((2,), "int32")], "PackOptions", valuesCount=2)
    m.operator("RESHAPE", [x, target], [m.tensor((1, 6))])
    return m.save(path / "flattening.tflite")


@pytest.mark.parametrize("shapes", [[(4, 2, 3)], {"x": (4, 2, 3)}, lambda _: {"x": (4, 2, 3)}])
def test_an_open_batch_takes_the_size_given(shapes, backend, tmp_path):
    x = RNG.normal(size=(4, 2, 3)).astype(np.float32)
    (y,) = run(flattening(tmp_path), [x], backend, shapes=shapes)
    np.testing.assert_array_equal(y, x.reshape(4, 6), strict=True)


def test_a_subgraph_can_be_chosen(tmp_path):
    m, other = ModelBuilder(), schema.SubGraphT()
    x = m.input((2,), name="x")
    m.operator("NEG", [x], [y := m.tensor((2,))])
    m.operator("ABS", [x], [y])
    other.tensors, other.inputs, other.outputs = m.graph.tensors, [x], [y]
    other.operators = [m.graph.operators.pop()]
    m.model.subgraphs.append(other)
    path = m.save(tmp_path / "model.tflite")
    assert names(path, subgraph=1) == ["x", "Abs:1:0"]
    assert run(path, [np.float32([1, -2])], subgraph=1)[0].tolist() == [1, 2]
    with pytest.raises(Error, match="no subgraph 2, only 2"):
        names(path, subgraph=2)


def test_broadcast_args(tmp_path):
    m = ModelBuilder()
    shapes = [m.constant(int32([3, 1])), m.constant(int32([2, 1, 4]))]
    m.operator("BROADCAST_ARGS", shapes, [m.tensor((3,), "int32")])
    assert run(m.save(tmp_path / "model.tflite"), [])[0].tolist() == [2, 3, 4]


@pytest.mark.parametrize("kind", ["Average", "Max"])
def test_3d_pooling(kind, backend, tmp_path):
    m, x = ModelBuilder(), RNG.normal(size=(1, 3, 4, 5, 2)).astype(np.float32)
    m.operator(f"{kind}Pool3D", [m.input(x.shape)], [m.tensor(())])
    options = {"ksize": [1, 2, 3, 2, 1], "strides": [1, 1, 2, 2, 1], "padding": "SAME"}
    m.graph.operators[0].customOptions = list(flexbuffers.Dumps(options))
    node = onnx_node(
        f"{kind}Pool", kernel_shape=[2, 3, 2], strides=[1, 2, 2], auto_pad="SAME_UPPER"
    )
    expected = np.moveaxis(node(np.moveaxis(x, -1, 1))[0], 1, -1)
    np.testing.assert_allclose(run(m.save(tmp_path / "m.tflite"), [x], backend)[0], expected, 1e-5)


def test_unknown_operators_are_refused_by_name_or_stood_in_for(tmp_path):
    m = ModelBuilder()
    y = m.operator("Mystery", [m.input((2,), name="x")], [m.tensor((2,))])
    m.operator("NEG", [m.operator("UNIQUE", [y], [m.tensor((2,))])], [m.tensor((2,))])
    path = m.save(tmp_path / "model.tflite")
    with pytest.raises(Error, match=r"unsupported operators: Mystery, UNIQUE$"):
        names(path)
    assert names(path, parse_unsupported=True) == [
        "x",
        "StandIn:0:0:32",
        "StandIn:0:1:103",
        "Neg:0:2",
    ]


def test_stand_ins_pass_over_tensors_of_other_types(tmp_path):
    m = ModelBuilder()
    x, handle = m.input((2,), name="x"), m.tensor((), "float64")
    m.operator("VAR_HANDLE", [], [handle])
    m.operator("CAST", [x], [wide := m.tensor((2,), "float64")])
    m.operator(
        "NEG", [m.operator("READ_VARIABLE", [handle, wide], [m.tensor((2,))])], [m.tensor((2,))]
    )
    path = m.save(tmp_path / "model.tflite")
    assert names(path, parse_unsupported=True) == ["x", "StandIn:0:2:143", "Neg:0:3"]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A model of each operator that the cases reach, by its kind."""
    folder = tmp_path_factory.mktemp("models")
    samples = [case.sample(case.kinds[0], folder, 1) for case in all_cases()]
    nodes = [(sample, sample.network.layers[-1].node) for sample in samples]
    return {node.kind: sample.model for sample, node in nodes if node}


#: The names of Arm NN's parser that 20.08 cannot confirm.
PREFIXES = """
    CONV_3D Conv3D  BATCH_MATMUL BatchMatMul  POW Power  SQUARED_DIFFERENCE SquaredDifference
    PRELU Prelu  FLOOR_DIV FloorDiv  ABS Abs  CEIL Ceil  LOG Log  LOGICAL_NOT LogicalNot
    RSQRT Rsqrt  SIN Sin  SQRT Sqrt  SQUARE Square  EQUAL Equal  NOT_EQUAL NotEqual
    GREATER Greater  GREATER_EQUAL GreaterOrEqual  LESS Less  LESS_EQUAL LessOrEqual
    ELU Activation:ELU  GELU Activation:GELU  SUM Reduce  REDUCE_MAX Reduce  REDUCE_MIN Reduce
    REDUCE_PROD Reduce  LOG_SOFTMAX LogSoftmax  LOCAL_RESPONSE_NORMALIZATION LRN
    EXPAND_DIMS ExpandDims  SHAPE Shape  TILE Tile  REVERSE_V2 ReverseV2  BROADCAST_TO Broadcast_to
    PADV2 PadV2  MIRROR_PAD MirrorPad  GATHER Gather  GATHER_ND GatherNd  SCATTER_ND ScatterND
    DEPTH_TO_SPACE DepthToSpace  SPACE_TO_DEPTH SpaceToDepth  CAST Cast
"""


def test_layers_have_the_names_of_arm_nn(models):
    words = PREFIXES.split()
    for kind, prefix in zip(words[::2], words[1::2], strict=True):
        assert f"{prefix}:0:0" in names(models[kind])


def damaged(content, rng):
    bytes_ = bytearray(content)
    for place in rng.integers(8, len(content), rng.integers(1, 4)):
        bytes_[place] = rng.choice([0, 1, 2, 3, 255, rng.integers(256)])
    return bytes_[: rng.integers(len(content))] if rng.random() < 0.05 else bytes_


def test_a_damaged_model_is_refused_or_runs(models, tmp_path):
    paths = [*models.values(), flattening(tmp_path)]
    contents = [path.read_bytes() for path in paths]
    contents += [dense_layer(m := ModelBuilder(), w(m), tmp_path).read_bytes() for w in PACKED]
    rng, path = np.random.default_rng(0), tmp_path / "damaged.tflite"
    for content in contents * 15 * int(os.environ.get("ARMDEBUG_TEST_ROUNDS", 1)):
        path.write_bytes(damaged(content, rng))
        with contextlib.suppress(Error):
            network = armdebug.load_network(path, parse_unsupported=rng.random() < 0.5)
            if all(info.size < 10**5 for layer in network.layers for info in layer.output_infos):
                armdebug.Runtime(network).run(
                    [np.ones(s.info.shape, s.info.dtype.numpy) for s in network.inputs.values()]
                )


MODELS = sorted({path.stem for path in SHARED.glob("models/*.tflite")} - {"person_detect_vela"})


@pytest.mark.parametrize("name", MODELS)
def test_shared_models_run_and_check_passes_their_dumps(name, opencl):
    network = armdebug.load_network(shared_model(name))
    for make in (
        lambda sink: armdebug.Runtime(network, ["CpuRef"], sink),
        lambda sink: armdebug.Runtime(network, ["GpuAcc"], sink),
        lambda sink: LiteRtRunner(network, debug=sink),
    ):
        records = []
        make(records.append).run(random_inputs(network))
        assert armdebug.check(network, records).verdict in ("identical", "rounding")
