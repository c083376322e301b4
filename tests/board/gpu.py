#!/usr/bin/python3
"""The board's GPU: it runs the kernels that opencl.c sends on this machine's OpenCL driver.

A request is a series of fields, each after its size in 8 bytes: the program's source, its options,
the kernel's name, the global size and the number of arguments. Two more follow for each argument:
its value, and what it holds if it is a buffer. The reply is a byte that is 1 for a failure, or else
0 and then what each buffer holds now.
"""

import os
import re
import sys
from functools import cache

import numpy as np
import pyopencl as cl

context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
queue = cl.CommandQueue(context)


@cache
def compiled(source, options, name):
    # The kernels define convert_uchar2_sat and its kin as themselves, which hides PoCL's macros.
    source = re.sub(r"#define (convert_\w+)\s+\1\b", "", source)
    # They also paste function names together, which PoCL has renamed by then.
    options += "".join(f" -D_cl_{name}_op={name}_op" for name in ("abs", "sqrt", "tanh"))
    options = options.replace("-cl-arm-non-uniform-work-group-size", "")
    program = cl._cl._Program(context, source)  # `cl.Program` would leave a copy of each failure
    program._build(f"-w {options}".encode())
    return cl.Kernel(program, name)


def launch(kernel, size, arguments):
    """Run the kernel, and return the contents of its buffers. One may be given twice."""
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    buffers = {value: cl.Buffer(context, flags, hostbuf=held) for value, held in arguments if held}
    for index, (value, held) in enumerate(arguments):
        kernel.set_arg(index, buffers[value] if held else value)
    # Groups of one work-item divide every range, and cost the least to compile.
    cl.enqueue_nd_range_kernel(queue, kernel, size, [1] * len(size))
    results = [(bytearray(len(held)), buffers[value]) for value, held in arguments if held]
    for result, buffer in results:
        cl.enqueue_copy(queue, result, buffer)
    return [result for result, _ in results]


def field():
    return sys.stdin.buffer.read(int.from_bytes(sys.stdin.buffer.read(8), "little"))


replies = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # what the driver prints is no part of a reply
while source := field().decode():
    options, name, size = field().decode(), field().decode(), np.frombuffer(field(), np.uint64)
    arguments = [(field(), field()) for _ in range(int.from_bytes(field(), "little"))]
    try:
        replies.writelines(
            [b"\0", *launch(compiled(source, options, name), size.tolist(), arguments)]
        )
    except cl.Error as error:
        print(f"{name}: {error}", file=sys.stderr)
        replies.write(b"\1")
    replies.flush()
