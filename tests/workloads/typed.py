"""What mypy must know of the lazy names in `workloads`. It reports an `ignore` that is unused."""

from typing import assert_type

import workloads
from workloads import ClSubtractionWorkload, ElementwiseDescriptor, PadDescriptor

assert_type(ClSubtractionWorkload([], []).descriptor, ElementwiseDescriptor)
assert_type(workloads.RefPadWorkload([], []).descriptor, PadDescriptor)
ClSubtractionWorkload([], [], PadDescriptor())  # type: ignore[arg-type]
missing = workloads.ClNoSuchWorkload  # type: ignore[attr-defined]
