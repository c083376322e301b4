"""TensorFlow Lite for Microcontrollers, as its Python package builds it."""

from armdebug.formats.tflite.writing import for_litert
from armdebug.runtimes.dialect import Dialect
from armdebug.runtimes.jobs import Job
from armdebug.runtimes.litert_defects import MICRO_DEFECTS
from armdebug.runtimes.python import Infer, PythonRunner, Session
from armdebug.runtimes.runner import register_runtime
from workloads.tensor import Array

_SPARE_BYTES = 1 << 20


class Micro(Dialect):
    name = "tflite-micro"
    defects = MICRO_DEFECTS


def prepare(session: Session, job: Job) -> None:
    """The arena gets room for every tensor at once, and as much again for the kernels' own use."""
    session.model = for_litert(session.model, job.model.subgraph)
    infos = (info for layer in job.network.layers for info in layer.output_infos)
    sizes = (info.size * info.dtype.numpy.itemsize + 1024 for info in infos)
    session.options["arena"] = 2 * sum(sizes) + _SPARE_BYTES


def load(session: Session) -> Infer:
    from tflite_micro import runtime

    interpreter = runtime.Interpreter.from_bytes(session.model, arena_size=session.options["arena"])
    session.fell_back = False

    def infer(arrays: list[Array]) -> list[Array]:
        for position, array in enumerate(arrays):
            interpreter.set_input(array, position)
        interpreter.invoke()
        return [interpreter.get_output(position) for position in range(len(session.outputs))]

    return infer


register_runtime(
    PythonRunner(
        name="tflite-micro",
        title="TFLite Micro",
        formats=["tflite"],
        modules=["tflite_micro"],
        load=load,
        prepare=prepare,
        dialect=Micro(),
        requirement="tflite-micro",
    )
)
