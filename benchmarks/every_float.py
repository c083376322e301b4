"""Checks the text codec against the C library on every float32 bit pattern.

    python -m benchmarks.every_float [--every N]

The writer must give what `snprintf("%g")` gives, and the reader what `strtof` makes of that.
All 2**32 patterns take about half an hour on one core, nearly all of it in the C library.
"""

import argparse
import sys

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

import armdebug
from armdebug.dumps.text.scanner import scan

CHUNK = 1 << 16
MARGIN = b" " * 256


@intrinsic
def snprintf(_, address, value):
    def generate(context, builder, _, values):
        text = builder.inttoptr(values[0], cgutils.voidptr_t)
        return cgutils.snprintf(builder, text, cgutils.intp_t(32), "%g, ", values[1])

    return numba.int32(numba.uintp, numba.float64), generate


@intrinsic
def strtof(_, address):
    def generate(context, builder, _, values):
        kind = ir.FunctionType(ir.FloatType(), [cgutils.voidptr_t] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, "strtof")
        text = builder.inttoptr(values[0], cgutils.voidptr_t)
        return builder.call(function, [text, cgutils.voidptr_t(None)])

    return numba.float32(numba.uintp), generate


@numba.njit
def through_c(values, text, parsed):
    """Print the values into `text`, read them back into `parsed`, and return the text's length."""
    start = previous = 0
    for index in range(len(values)):
        stop = start + snprintf(text.ctypes.data + np.uintp(start), values[index])
        is_repeat = stop - start == start - previous
        for at in range(start, stop if is_repeat else start):
            is_repeat &= text[at] == text[at - start + previous]
        address = text.ctypes.data + np.uintp(start)
        parsed[index] = parsed[index - 1] if is_repeat else strtof(address)
        previous, start = start, stop
    return start


def check(first):
    """What is wrong with the chunk of bit patterns that starts at `first`, if anything."""
    values = np.arange(first, first + CHUNK).astype(np.uint32).view(np.float32)
    text, (expected, parsed) = np.empty(16 * CHUNK, np.uint8), np.empty((2, CHUNK), np.float32)
    printed = text[: through_c(values, text, expected) - len(", ")].tobytes()
    if not armdebug.format_record(values).endswith(b'"data": [%s] }\n' % printed):
        return "the writer differs from snprintf"
    padded = np.frombuffer(bytearray(MARGIN + printed + MARGIN), np.uint8)
    outcome = scan(padded, len(MARGIN), len(MARGIN) + len(printed), parsed)
    if outcome != (CHUNK, -1) or parsed.tobytes() != expected.tobytes():
        return "the reader differs from strtof"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--every", type=int, default=1, metavar="N", help="check one chunk in N")
    firsts = range(0, 2**32, CHUNK * parser.parse_args().every)
    failures = 0
    for first in firsts:
        if fault := check(first):
            print(f"from {first:#010x}: {fault}", flush=True)
            failures += 1
    print(f"{len(firsts) * CHUNK:,} bit patterns checked; {failures} chunks failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
