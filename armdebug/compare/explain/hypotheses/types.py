"""Bytes that are taken as another type, and numbers that pass through too narrow a one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from armdebug.compare.explain.causes import Cause, InputRounding, Saturation, Type
from armdebug.compare.explain.hypotheses.quantization import in_steps, wrapped
from armdebug.compare.explain.suspect import Change, Hypothesis, Suspect
from workloads.ops import Trait
from workloads.reference.coding import decode, encode
from workloads.tensor import Array, DataType, Domain, TensorInfo

#: What a kernel for the wrong type takes each type for, other than the opposite signedness.
_MISTAKEN = {
    DataType.INT16: (DataType.INT8,),
    DataType.INT32: (DataType.FLOAT32, DataType.INT16, DataType.INT8),
    DataType.INT64: (DataType.INT32,),
    DataType.FLOAT32: (DataType.INT32, DataType.FLOAT16),
    DataType.FLOAT16: (DataType.INT16,),
}
#: The narrower types in which kernels hold each type's numbers.
_NARROWER = {
    DataType.INT32: (DataType.FLOAT32, DataType.FLOAT16, DataType.INT16, DataType.INT8),
    DataType.INT64: (DataType.INT32, DataType.FLOAT32),
    DataType.FLOAT32: (DataType.FLOAT16, DataType.BFLOAT16),
}
_RULES: dict[InputRounding, Change] = {
    InputRounding.NEAREST: np.rint,
    InputRounding.DOWN: np.floor,
    InputRounding.TOWARD_ZERO: np.trunc,
    InputRounding.TIES_AWAY: lambda x: np.trunc(x + np.copysign(0.5, x)),
    InputRounding.TIES_UP: lambda x: np.floor(x + 0.5),
}


def signedness(suspect: Suspect) -> Iterator[Hypothesis]:
    changes: dict[int, Change] = {
        index: partial(_with_other_sign, info)
        for index, info in enumerate(suspect.infos)
        if info and _is_short(info)
    }
    for index, change in changes.items():
        info = suspect.infos[index]
        assert info
        cause = Cause(Type.READ_AS, suspect.names[index], _other_sign(info).name, info.dtype)
        yield suspect.if_inputs(cause, {index: change})
    target = suspect.output
    if target.quantization and _is_short(target):
        other, limits = np.iinfo(_other_sign(target)), target.dtype.limits
        last = in_steps(
            target, lambda q: wrapped(np.rint(q).clip(other.min, other.max), *limits), 0.5
        )
        yield suspect.if_run_with(
            Cause(Type.WRITTEN_AS, "", other.dtype.name, target.dtype), last=last
        )
        cause = Cause(Type.RUN_AS, "", other.dtype.name, target.dtype)
        yield suspect.if_inputs(cause, changes, last=last)
    if len(changes) > 1 and (info := suspect.infos[min(changes)]):
        yield suspect.if_inputs(
            Cause(Type.READ_AS, "inputs", _other_sign(info).name, info.dtype), changes
        )


def other_types(suspect: Suspect) -> Iterator[Hypothesis]:
    for index, info in enumerate(suspect.infos):
        for dtype in _MISTAKEN.get(info.dtype, ()) if info else ():
            assert info
            cause = Cause(Type.READ_AS, suspect.names[index], dtype, info.dtype)
            yield suspect.if_inputs(cause, {index: partial(_read_as, info, dtype)})
    target = suspect.output
    for dtype in _MISTAKEN.get(target.dtype, ()) if target.quantization is None else ():
        cause = Cause(Type.WRITTEN_AS, "", dtype, target.dtype)
        written = target.size * dtype.numpy.itemsize // target.dtype.numpy.itemsize
        covers = np.arange(target.size).reshape(target.shape) < written
        yield replace(suspect.if_output(cause, partial(_written_as, target, dtype)), covers=covers)


def narrowed(suspect: Suspect) -> Iterator[Hypothesis]:
    """The inputs, the result or both pass through a narrower type."""
    plain = {i: x for i, x in enumerate(suspect.infos) if x and x.quantization is None}
    for right in dict.fromkeys(x.dtype for x in (*plain.values(), suspect.output)):
        for dtype in _NARROWER.get(right, ()):
            cause, narrow = Cause(Type.NARROWED, "", dtype, right), partial(_through, dtype)
            changes: dict[int, Change] = {i: narrow for i, x in plain.items() if x.dtype is right}
            yield suspect.if_inputs(cause, changes)
            if suspect.output.dtype is right and suspect.output.domain is Domain.INTEGER:
                result = suspect.if_result(cause, narrow)
                yield result
                yield suspect.if_inputs(cause, changes, after=result.operation.after)


def saturating(suspect: Suspect) -> Iterator[Hypothesis]:
    """Plain integers should wrap around."""
    target = suspect.output
    if target.domain is Domain.INTEGER and target.dtype is not DataType.INT64:
        wide: dict[int, Change] = {
            index: lambda x: x.astype(np.int64)
            for index, info in enumerate(suspect.infos)
            if info and info.dtype is target.dtype
        }
        cause = Cause(Saturation.SATURATES, used=target.dtype)
        held = suspect.if_result(cause, lambda y: y.clip(*target.dtype.limits))
        yield suspect.if_inputs(cause, wide, after=held.operation.after)


def other_rounding(suspect: Suspect) -> Iterator[Hypothesis]:
    """A layer that makes whole numbers of floats does so by another rule."""
    if len(suspect.inputs) != 1 or not suspect.has(Trait.PLAIN) or suspect.output.quantization:
        return
    if (source := suspect.infos[0]) and source.dtype.is_float:
        for mistake, rule in _RULES.items():
            yield suspect.if_inputs(Cause(mistake), {0: rule})


def _is_short(info: TensorInfo) -> bool:
    return info.dtype in (DataType.UINT8, DataType.INT8, DataType.INT16)


def _other_sign(info: TensorInfo) -> np.dtype[np.integer]:
    kind = "u" if info.dtype.numpy.kind == "i" else "i"
    return np.dtype(f"{kind}{info.dtype.numpy.itemsize}")


def _with_other_sign(info: TensorInfo, x: Array) -> Array:
    return _meaning(encode(x, info).view(_other_sign(info)), info)


def _read_as(info: TensorInfo, dtype: DataType, x: Array) -> Array:
    stored = np.ascontiguousarray(encode(x, info)).ravel().view(dtype.numpy)
    return _meaning(stored[: x.size].reshape(x.shape), info)


def _meaning(stored: Array, info: TensorInfo) -> Array:
    """What a kernel makes of stored numbers, which may lie outside the tensor's type."""
    if info.quantization:
        scale, offset = info.quantization.arrays(info.rank)
        return np.asarray((stored.astype(np.float32) - offset) * scale, np.float32)
    if info.dtype.is_float:
        return stored.astype(np.float32)
    return stored.astype(np.promote_types(info.dtype.numpy, np.int32))


def _written_as(info: TensorInfo, dtype: DataType, y: Array) -> Array:
    memory = np.zeros(info.size, info.dtype.numpy)
    memory.view(dtype.numpy)[: info.size] = y.ravel()
    return decode(memory.reshape(info.shape), info).astype(y.dtype)


def _through(dtype: DataType, x: Array) -> Array:
    if dtype is DataType.BFLOAT16:  # 8 bits of the fraction, with no need to import the type
        fraction, exponent = np.frexp(x)
        return np.asarray(np.ldexp(np.rint(fraction * 256) / 256, exponent), x.dtype)
    return x.astype(dtype.numpy).astype(x.dtype)
