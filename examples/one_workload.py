"""Workloads need no graph: subtract on the OpenCL device if there is one, and print the result."""

import numpy as np

import armdebug
from workloads import (
    ClSubtractionWorkload,
    DebugDescriptor,
    RefDebugWorkload,
    RefSubtractionWorkload,
    Tensor,
)

a = Tensor.of(np.float32([[10, 20, 30], [40, 50, 60]]))
b = Tensor.of(np.float32([1, 2, 3]))
out, copy = Tensor(a.info), Tensor(a.info)

support = ClSubtractionWorkload.validate([a.info, b.info], [out.info])
if not support:
    print("using CpuRef:", support.reason)
subtraction = ClSubtractionWorkload if support else RefSubtractionWorkload
subtraction([a, b], [out]).execute()

descriptor = DebugDescriptor(guid=1, layer_name="sub", slot=0)
RefDebugWorkload([out], [copy], descriptor, sink=armdebug.stdout_sink()).execute()
