"""Every case, in every data type that it claims, on both backends."""

import gc
import os
import weakref
from functools import cache

import numpy as np
import pytest

import armdebug
from armdebug.audit.samples import all_cases, claimed_kinds
from armdebug.formats.sketch import real_values
from tests.support.oracles import litert_outputs
from workloads import OPERATORS, DataType, Domain
from workloads.ops import Kind

CASES = all_cases()
#: Samples of each kind; a case's first kind gets a few more. Raise it for a longer search.
ROUNDS = int(os.environ.get("ARMDEBUG_TEST_ROUNDS", 1))
#: Large tensors take other paths: threads, tables of bytes, tiles and programs for one type.
LARGE = {
    "Log": "qint8",
    "TANH": "float16",
    "Select-select_v2": "qint16",
    "Transpose-transpose": "float32",
    "Resize-bilinear": "quint8",
    "Pad-mirror_pad": "int16",
    "Concat-requantizing_concatenation": "quint8",
    "SpaceToBatchNd-space_to_batch": "qint8",
    "BatchToSpaceNd-batch_to_space": "float32",
    "Splitter-split_v": "float32",
    "ScatterNd-scatter_nd_into_an_input": "float32",
    "ArgMinMax-arg_min_max": "float32",
    "TopK-top_k": "int32",
    "Softmax-softmax": "float32",
}
_HALF_STEPS = {DataType.FLOAT32: 2**-24, DataType.FLOAT16: 2**-11, DataType.BFLOAT16: 2**-8}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cases")

    @cache
    def of(case):
        return {
            (kind, seed): case.sample(kind, folder, seed)
            for kind in case.kinds
            for seed in range(2 + 3 * ROUNDS if kind == case.kinds[0] else ROUNDS)
        }

    return of


def assert_rounded(stored, expected, info, half_steps, noise, label):
    """`stored` is `expected`, but for rounding to its type and float32 `noise` on the way."""
    assert (stored.shape, stored.dtype) == (expected.shape, info.dtype.numpy), label
    if info.domain not in Domain.REAL:
        whole = expected.astype(np.int64).astype(stored.dtype)  # narrower integers wrap
        np.testing.assert_array_equal(stored, whole, label)
        return
    # A sum that cancels keeps the rounding error of the larger sums beside it.
    typical = np.median(np.abs([1, *expected[np.isfinite(expected)].ravel()]))
    absolute, relative = noise * max(typical, 1), noise
    if info.quantization:
        scales, offsets = info.quantization.arrays(info.rank)
        expected = np.clip(expected, *((n - offsets) * scales for n in info.dtype.limits))
        absolute += scales.max() * half_steps * 0.51
    else:
        relative += _HALF_STEPS[info.dtype] * half_steps
        absolute += 2**-25 * (info.dtype is DataType.FLOAT16)
        with np.errstate(over="ignore"):
            rounded = expected.astype(info.dtype.numpy).astype(np.float32)
        expected = np.where(np.isinf(rounded), rounded, expected)
    np.testing.assert_allclose(real_values(stored, info), expected, relative, absolute, True, label)


def assert_right(case, sample, backend, label):
    operator, network = OPERATORS[case.operator], sample.network
    assert operator in [layer.operator for layer in network.layers]
    # GpuAcc requantizes sums in fixed point, which rounds twice.
    half_steps = case.roundings + (backend == "GpuAcc" and operator.kind is Kind.SUM)
    noise = 0 if operator.kind is Kind.MOVE else 1e-5
    outputs = armdebug.Runtime(network, [backend]).run(sample.inputs).values()
    slots = network.outputs.values()
    for stored, expected, slot in zip(outputs, sample.expected, slots, strict=True):
        where = f"{label}: {slot.layer.descriptor} of {slot.layer.input_infos}"
        assert_rounded(stored, expected, slot.info, half_steps, noise, where)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, backend, samples):
    for (kind, seed), sample in samples(case).items():
        assert_right(case, sample, backend, f"{kind}, seed {seed}")


@pytest.mark.parametrize(("name", "kind"), LARGE.items())
def test_large_sample(name, kind, backend, tmp_path):
    (case,) = (case for case in CASES if case.name == name)
    assert_right(case, case.sample(kind, tmp_path, large=True), backend, kind)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_reference_workload_is_freed_at_once(case, samples):
    """`check` makes one for each replay. In a cycle, their packed weights would pile up."""
    sample = samples(case)[case.kinds[0], 0]
    gc.disable()
    try:
        runtime = armdebug.Runtime(sample.network)
        runtime.run(sample.inputs)
        alive = weakref.WeakSet(workload for workload, _ in runtime._turns)
        del runtime
        assert not list(alive)
    finally:
        gc.enable()


@pytest.mark.parametrize("case", [c for c in CASES if c.native], ids=lambda case: case.name)
def test_litert_reads_quantized_models_as_we_do(case, samples):
    for (kind, seed), sample in samples(case).items():
        if kind in case.native.split():
            ours = armdebug.Runtime(sample.network).run(sample.inputs).values()
            for a, b in zip(ours, litert_outputs(sample.model, sample.inputs), strict=True):
                steps = np.abs(a.astype(np.float64) - b).max(initial=0)
                assert a.shape == b.shape and steps <= case.native_steps, (kind, seed, steps)


@pytest.mark.parametrize("name", sorted(OPERATORS.keys() - {"Debug"}))  # which computes nothing
def test_operator_has_a_case_in_each_type_that_it_claims(name):
    tried = {kind for case in CASES if case.operator == name for kind in case.kinds}
    assert not set(claimed_kinds(name)) - tried
