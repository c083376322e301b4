"""A plug-in for a model's custom operator, so that `run` runs it and `check` judges it.

Import this module before you load the model. For the command line, install it in a package whose
`pyproject.toml` says:

    [project.entry-points."armdebug.plugins"]
    softcap = "custom_operator"
"""

from dataclasses import dataclass

import numpy as np

import armdebug
from workloads import Descriptor, Domain, Kind, RefWorkload, TensorInfo, operator, require


@dataclass(frozen=True)
class SoftcapDescriptor(Descriptor):
    """The fields have the names of the options in the model."""

    cap: float = 1.0


@operator("Softcap", descriptor=SoftcapDescriptor, takes=Domain.REAL, kind=Kind.POINTWISE)
def softcap(descriptor: SoftcapDescriptor, input: TensorInfo) -> TensorInfo:
    """The rule: refuse bad arguments, and give the output's shape and type."""
    require(descriptor.cap > 0, "cap must be positive")
    return input


class RefSoftcapWorkload(RefWorkload[SoftcapDescriptor], operator="Softcap"):
    def compute(self, x: np.ndarray) -> np.ndarray:
        """Quantized and float16 tensors arrive as float32, and the result is encoded for us."""
        return self.descriptor.cap * np.tanh(x / self.descriptor.cap)


armdebug.register_custom_operator("Softcap", "Softcap")  # TFLite's custom code
armdebug.register_custom_operator("com.example.Softcap", "Softcap")  # ONNX's domain and type
