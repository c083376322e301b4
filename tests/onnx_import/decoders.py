"""GPT-2 with a cache of keys and values, from any weights, and faults to plant in such models."""

import numpy as np
import onnx
from onnx import numpy_helper

from armdebug import load_network
from armdebug.runtimes.onnxruntime import OnnxRuntimeRunner
from tests.onnx_import.models import normal, parsed

#: The masks as exporters spell them out: one for the padding, and one for the future.
_MASKS = """
    ["total"] total = Shape <start = 1> (attention_mask)
    ["count"] count = Squeeze (total)
    ["keys"] keys = Range (zero, count, one)
    ["length"] length = Shape <start = 1> (input_ids)
    ["first"] first = Sub (total, length)
    ["queries"] queries = Slice (keys, first, total)
    ["column"] column = Unsqueeze (queries, axis_1)
    ["causal"] causal = LessOrEqual (keys, column)
    ["floats"] floats = Cast <to = 1> (attention_mask)
    ["spread"] spread = Unsqueeze (floats, axes_1_2)
    ["hidden"] hidden = Sub (unit, spread)
    ["padding"] padding = Mul (hidden, lowest)
"""
_PLAIN = """
    ["{n}/project"] {n}p = MatMul ({n}a, {n}attn_c_attn_weight)
    ["{n}/bias"] {n}qkv = Add ({n}p, {n}attn_c_attn_bias)
    ["{n}/by_head"] {n}r = Reshape ({n}qkv, by_head)
    ["{n}/turn"] {n}t = Transpose <perm = [2, 0, 3, 1, 4]> ({n}r)
    ["{n}/split"] {n}q5, {n}new = Split ({n}t, one_two)
    ["{n}/cache"] {n}present = Concat <axis = 3> ({n}past, {n}new)
    ["{n}/query"] {n}q = Gather ({n}q5, zero)
    ["{n}/key"] {n}k = Gather ({n}present, zero)
    ["{n}/value"] {n}v = Gather ({n}present, one)
    ["{n}/key_turned"] {n}kt = Transpose <perm = [0, 1, 3, 2]> ({n}k)
    ["{n}/scores"] {n}s = MatMul ({n}q, {n}kt)
    ["{n}/scale"] {n}scaled = Div ({n}s, root)
    ["{n}/future"] {n}seen = Where (causal, {n}scaled, lowest)
    ["{n}/attention"] {n}masked = Add ({n}seen, padding)
    ["{n}/softmax"] {n}w = Softmax ({n}masked)
    ["{n}/mix"] {n}m = MatMul ({n}w, {n}v)
    ["{n}/turn_back"] {n}u = Transpose <perm = [0, 2, 1, 3]> ({n}m)
    ["{n}/join"] {n}b = Reshape ({n}u, joined)
"""
_FUSED = """
    ["{n}/attention"] {n}b, {n}present = com.microsoft.Attention <num_heads = {heads},
        unidirectional = 1> ({n}a, {n}attn_c_attn_weight, {n}attn_c_attn_bias, mask, {n}past)
"""
_BLOCK = """
    ["{n}/norm1"] {n}a = LayerNormalization ({x}, {n}ln_1_weight, {n}ln_1_bias)
    {attention}
    ["{n}/out"] {n}c = MatMul ({n}b, {n}attn_c_proj_weight)
    ["{n}/out_bias"] {n}d = Add ({n}c, {n}attn_c_proj_bias)
    ["{n}/residual1"] {n}e = Add ({x}, {n}d)
    ["{n}/norm2"] {n}f = LayerNormalization ({n}e, {n}ln_2_weight, {n}ln_2_bias)
    ["{n}/up"] {n}g = MatMul ({n}f, {n}mlp_c_fc_weight)
    ["{n}/gelu"] {n}h = com.microsoft.FastGelu ({n}g, {n}mlp_c_fc_bias)
    ["{n}/down"] {n}i = MatMul ({n}h, {n}mlp_c_proj_weight)
    ["{n}/down_bias"] {n}j = Add ({n}i, {n}mlp_c_proj_bias)
    ["{n}/residual2"] {n}y = Add ({n}e, {n}j)
"""


def seeded_weights(layers=2, width=64, words=50):
    """Under the names that GPT-2's checkpoints have."""
    shapes = {"wte.weight": (words, width), "wpe.weight": (32, width)}
    norms = ["ln_f", *(f"h.{n}.ln_{k}" for n in range(layers) for k in (1, 2))]
    shapes |= {f"{norm}.{part}": (width,) for norm in norms for part in ("weight", "bias")}
    products = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4)}
    for n in range(layers):
        for name, (rows, columns) in (products | {"mlp.c_proj": (4, 1)}).items():
            shapes[f"h.{n}.{name}.weight"] = rows * width, columns * width
            shapes[f"h.{n}.{name}.bias"] = (columns * width,)
    return {
        name: normal(*shape, seed=seed, scale=shape[0] ** -0.5 if shape[1:] else 1)
        for seed, (name, shape) in enumerate(shapes.items())
    }


def gpt2(weights, heads, is_fused):
    """Its attention is ONNX Runtime's operator if it `is_fused`, and else is spelt out."""
    weights = {name.replace(".", "_"): x for name, x in weights.items()}
    layers = [f"h_{n}_" for n in range(sum(name.endswith("ln_1_bias") for name in weights))]
    depth = weights["wte_weight"].shape[1] // heads
    body, x = '["mask"] mask = Cast <to = 6> (attention_mask)' if is_fused else _MASKS, "start"
    for n in layers:
        attention = (_FUSED if is_fused else _PLAIN).format(n=n, heads=heads)
        body += _BLOCK.format(n=n, x=x, attention=attention)
        x = f"{n}y"
    past, present = (
        ", ".join(f"float[2, B, {heads}, {size}, {depth}] {n}{name}" for n in layers)
        for name, size in (("past", "P"), ("present", "T"))
    )
    graph = f"""(int64[B, S] input_ids, int64[B, T] attention_mask, int64[B, S] position_ids,
        {past}) => (float[B, S, V] logits, {present}) {{
        ["words"] words = Gather (wte_weight, input_ids)
        ["places"] places = Gather (wpe_weight, position_ids)
        ["start"] start = Add (words, places)
        {body}
        ["norm"] last = LayerNormalization ({x}, ln_f_weight, ln_f_bias)
        ["vocabulary"] vocabulary = Transpose (wte_weight)
        ["logits"] logits = MatMul (last, vocabulary)
    }}"""
    if not is_fused:
        integers = {"zero": 0, "one": 1, "axis_1": [1], "axes_1_2": [1, 2], "one_two": [1, 2]}
        integers |= {"by_head": [0, 0, 3, heads, depth], "joined": [0, 0, -1]}
        floats = {"unit": 1, "lowest": -1e9, "root": depth**0.5}
        weights |= {name: np.array(x, np.int64) for name, x in integers.items()}
        weights |= {name: np.float32(x) for name, x in floats.items()}
    return parsed(graph, **weights)


def decode(path, prompts, steps, debug=None, **options):
    """Greedy decoding on ONNX Runtime. Gives each step's inputs. A prompt's 0s are padding."""
    tokens = np.array(prompts, np.int64)
    mask, inferences, runner = (tokens != 0).astype(np.int64), [], None
    pasts = [
        np.zeros(
            [size.dim_value or {"B": len(tokens), "P": 0}[size.dim_param] for size in dims], "f"
        )
        for dims in (x.type.tensor_type.shape.dim for x in onnx.load(path).graph.input[3:])
    ]
    for _ in range(steps):
        positions = np.maximum(mask.cumsum(1) - 1, 0)[:, -tokens.shape[1] :]
        inferences.append([tokens, mask, positions, *pasts])
        network = runner or load_network(path, shapes=[x.shape for x in inferences[0]])
        runner = runner or OnnxRuntimeRunner(network, debug, **options)
        logits, *pasts = runner.run(inferences[-1]).values()
        tokens, mask = logits[:, -1:].argmax(2), np.pad(mask, [(0, 0), (0, 1)], constant_values=1)
    return inferences


def records_of(path, inferences):
    """ONNX Runtime's tensors without the constants, so that only results can show a fault."""
    records = []
    network = load_network(path, shapes=[x.shape for x in inferences[0]], parse_unsupported=True)
    runner = OnnxRuntimeRunner(network, records.append, layers="!Constant:*")
    for inputs in inferences:
        runner.run(inputs)
    return records


def node_named(model, name):
    return next(node for node in model.graph.node if node.name == name)


def without_mask(model, name):
    """The node `name`, whether it is fused attention or the Add of a mask, ignores the padding."""
    node = node_named(model, name)
    if node.op_type == "Add":
        node.op_type = "Identity"
        del node.input[1]
    else:
        node.input[3] = ""
    return model


def with_input(model, name, position, change):
    """`change` is made to the constant that the node `name` reads at `position`."""
    wanted = node_named(model, name).input[position]
    tensor = next(tensor for tensor in model.graph.initializer if tensor.name == wanted)
    tensor.CopyFrom(numpy_helper.from_array(change(numpy_helper.to_array(tensor)), wanted))
    return model


def swap_nibbles(packed):
    return packed >> 4 | packed << 4


def in_four_bits(model, **attributes):
    """Each MatMul by weights becomes a MatMulNBits, in blocks of 16 with no zero points."""
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            tensor = weights[node.input[1]]
            depth, channels = tensor.dims
            blocks = numpy_helper.to_array(tensor).T.reshape(channels, -1, 16)
            scales = np.abs(blocks).max(2) / 7
            codes = (np.rint(blocks / scales[..., None]) + 8).astype(np.uint8)
            packed = codes[..., ::2] | codes[..., 1::2] << 4
            tensor.CopyFrom(numpy_helper.from_array(packed, tensor.name))
            node.input.append(f"{tensor.name}_scales")
            model.graph.initializer.append(numpy_helper.from_array(scales, node.input[2]))
            node.op_type, node.domain = "MatMulNBits", "com.microsoft"
            fields = {"K": depth, "N": channels, "bits": 4, "block_size": 16, **attributes}
            node.attribute.extend(onnx.helper.make_attribute(*item) for item in fields.items())
    return model
