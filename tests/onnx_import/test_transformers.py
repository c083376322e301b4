"""The operators of ONNX Runtime's transformers, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest

import armdebug
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.models import normal, one_node, onnxruntime_outputs

RNG = np.random.default_rng(0)


def codes(*shape):
    return RNG.integers(0, 256, shape, np.uint8)


def nibbles(dtype, *shape):
    return (RNG.integers(0, 16, shape) - (8 if dtype is ml_dtypes.int4 else 0)).astype(dtype)


def int32(values):
    return np.array(values, np.int32)


X, ROWS = normal(2, 3, 8), np.array([[0, 4], [2, -1]])
Q, K, V = normal(2, 3, 64), normal(2, 3, 32, seed=1), normal(2, 3, 32, seed=2)
PAST = normal(2, 2, 4, 16), normal(2, 2, 4, 16, seed=1)
ANGLES = np.cos(normal(9, 8)), np.sin(normal(9, 8))
VECTORS = [normal(8, seed=seed) for seed in range(3)]
PROJECTION = normal(8, 24, scale=0.5), normal(24)
MASK = int32([[1, 1, 1], [1, 1, 0]])
GROUPS = {"num_heads": 4, "kv_num_heads": 2}
TOKEN = Q[:, :1], K[:, :1], V[:, :1]
TABLES = normal(9, 8), normal(5, 8), normal(2, 8), *VECTORS[:2]

#: The operator, its inputs, its outputs (a count, or whether each is wanted) and its attributes.
NODES = {
    "4 bits": (
        "MatMulNBits",
        [normal(2, 3, 40), codes(5, 3, 8), normal(5, 3)],
        1,
        {"block_size": 16},
    ),
    "4 bits with zero points and a bias": (
        "MatMulNBits",
        [normal(3, 96), codes(20, 3, 16), normal(60), codes(20, 2), None, normal(20)],
        1,
        {"block_size": 32},
    ),
    "8 bits": (
        "MatMulNBits",
        [normal(1, 64), codes(5, 2, 32), normal(5, 2, scale=0.1)],
        1,
        {"block_size": 32, "bits": 8},
    ),
    "2 bits": (
        "MatMulNBits",
        [normal(1, 64), codes(5, 2, 8), normal(5, 2)],
        1,
        {"block_size": 32, "bits": 2},
    ),
    "int4 table": (
        "GatherBlockQuantized",
        [nibbles(ml_dtypes.int4, 5, 48), ROWS, normal(5, 3)],
        1,
        {"block_size": 16},
    ),
    "uint4 table": (
        "GatherBlockQuantized",
        [nibbles(ml_dtypes.uint4, 5, 32), ROWS, normal(5, 2)],
        1,
        {"block_size": 16},
    ),
    "uint4 table with zero points": (
        "GatherBlockQuantized",
        [nibbles(ml_dtypes.uint4, 5, 48), ROWS, normal(5, 3), nibbles(ml_dtypes.uint4, 5, 3)],
        1,
        {"block_size": 16},
    ),
    "table of bytes": (
        "GatherBlockQuantized",
        [codes(5, 24), ROWS, normal(5, 3)],
        1,
        {"block_size": 16},
    ),
    "table of bytes with zero points": (
        "GatherBlockQuantized",
        [codes(5, 24), ROWS, normal(5, 3), codes(5, 2)],
        1,
        {"block_size": 16},
    ),
    "skip": ("SkipLayerNormalization", [X, normal(3, 8), *VECTORS], [1, 0, 0, 1], {}),
    "simplified skip": (
        "SkipSimplifiedLayerNormalization",
        [X, X[::-1], *VECTORS[:2]],
        [1, 0, 0, 1],
        {"epsilon": 0.1},
    ),
    "simplified": (
        "SimplifiedLayerNormalization",
        [X, VECTORS[0]],
        1,
        {"domain": "", "epsilon": 0.1},
    ),
    "embedding": (
        "EmbedLayerNormalization",
        [int32([[1, 8, 3], [0, 2, 2]]), MASK, *TABLES, MASK],
        3,
        {},
    ),
    "embedding with positions": (
        "EmbedLayerNormalization",
        [MASK, None, *TABLES[:2], None, *TABLES[3:], None, int32([[4, 2, 0]])],
        2,
        {},
    ),
    "rotary": ("RotaryEmbedding", [K, np.array([[0, 1, 2], [5, 7, 8]]), *ANGLES], 1, {}),
    "rotary from a start": (
        "RotaryEmbedding",
        [PAST[0], np.array([3]), *ANGLES],
        1,
        {"interleaved": 1},
    ),
    "rotary in part": (
        "RotaryEmbedding",
        [Q, np.array([2]), *ANGLES],
        1,
        {"num_heads": 2, "rotary_embedding_dim": 16},
    ),
    "fused product": ("FusedMatMul", [X, normal(2, 5, 8)], 1, {"transB": 1, "alpha": 0.5}),
    "fused product of batches": (
        "FusedMatMul",
        [normal(8, 2, 3), normal(8, 2, 5)],
        1,
        {"transA": 1, "transBatchA": 1, "transBatchB": 1},
    ),
    "quick gelu": ("QuickGelu", [X], 1, {}),
    "attention": ("Attention", [X, *PROJECTION, MASK], 1, {"num_heads": 2}),
    "attention by lengths": (
        "Attention",
        [X, *PROJECTION, int32([3, 1]), None, normal(1, 2, 3, 3)],
        1,
        {"num_heads": 2, "qkv_hidden_sizes": [6, 6, 12], "scale": 0.3},
    ),
    "attention with a past": (
        "Attention",
        [X, *PROJECTION, int32([[0, 1, 1, 1, 1], [1] * 5]), normal(2, 2, 2, 2, 4)],
        2,
        {"num_heads": 2, "unidirectional": 1},
    ),
    "heads": ("MultiHeadAttention", [K, V, K[::-1], normal(96), MASK], 1, {"num_heads": 2}),
    "heads with a past": (
        "MultiHeadAttention",
        [K, V, K[::-1], None, None, None, *PAST],
        3,
        {"num_heads": 2, "unidirectional": 1},
    ),
    "heads across": ("MultiHeadAttention", [K, *PAST, normal(96)], 1, {"num_heads": 2}),
    "groups, a prompt": (
        "GroupQueryAttention",
        [Q, K, V, None, None, int32([2, 2]), int32(3)],
        3,
        GROUPS,
    ),
    "groups, a padded prompt": (
        "GroupQueryAttention",
        [Q, K, V, *PAST, int32([2, 1]), int32(3)],
        3,
        GROUPS,
    ),
    "groups, a token": (
        "GroupQueryAttention",
        [*TOKEN, *PAST, int32([4, 2]), int32(5), *ANGLES],
        3,
        GROUPS | {"do_rotary": 1},
    ),
    "groups, packed, in a window": (
        "GroupQueryAttention",
        [np.concatenate(TOKEN, 2), None, None, *PAST, int32([3, 2]), int32(4), *ANGLES],
        3,
        GROUPS | {"do_rotary": 1, "rotary_interleaved": 1, "local_window_size": 2, "softcap": 2.0},
    ),
    "standard": (
        "Attention",
        [Q, K, V, normal(3, 7), *PAST],
        3,
        {"domain": "", "q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1},
    ),
}


@pytest.mark.parametrize("name", NODES)
def test_our_own_layers_give_onnxruntimes_results(name, tmp_path):
    kind, arrays, outputs, attributes = NODES[name]
    if kind == "MatMulNBits":
        attributes = attributes | {"K": arrays[0].shape[-1], "N": len(arrays[1])}
    path, inputs = one_node(tmp_path / "m.onnx", kind, arrays, outputs, **attributes)
    network, records = armdebug.load_network(path), []
    runtime = armdebug.Runtime(network)
    results = runtime.run(inputs).values()
    assert "Borrowed" not in [layer.operator.name for layer in runtime.network.layers]
    for ours, expected in zip(results, onnxruntime_outputs(path, inputs), strict=True):
        np.testing.assert_allclose(ours, expected, 1e-4, 1e-4, strict=True)
    OnnxRuntimeRunner(network, debug=records.append).run(inputs)
    assert armdebug.check(network, records).verdict in ("identical", "rounding")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("attention with a past", {"unidirectional": 0}, "causal mask is ignored"),
        ("attention", {"scale": 1.0}, "`scale` is ignored"),
        ("groups, packed, in a window", {"local_window_size": -1}, "`window` is ignored"),
        ("groups, a token", {"softcap": 1.0}, "`softcap` is wrong"),
    ],
)
def test_a_wrong_option_of_attention_is_named(name, change, cause, tmp_path):
    kind, arrays, outputs, attributes = NODES[name]
    path, inputs = one_node(tmp_path / "m.onnx", kind, arrays, outputs, **attributes)
    faulty, _ = one_node(tmp_path / "f.onnx", kind, arrays, outputs, **attributes | change)
    records = []
    OnnxRuntimeRunner(armdebug.load_network(faulty), debug=records.append).run(inputs)
    culprit = armdebug.check(path, records).culprit
    assert culprit.name == "node"
    assert cause in culprit.cause
