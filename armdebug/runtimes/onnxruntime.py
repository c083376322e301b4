"""ONNX Runtime. As a target it optimizes the graph, as it does for its users."""

from typing import Any

from armdebug.runtimes.golden import GoldenRunner
from armdebug.runtimes.jobs import Job
from armdebug.runtimes.python import Infer, PythonRunner, Session
from armdebug.runtimes.runner import register_runtime
from armdebug.runtimes.target import Target
from workloads.tensor import Array, DataType


def load(session: Session) -> Infer:
    import onnxruntime

    cpu, available = "CPUExecutionProvider", onnxruntime.get_available_providers()
    known = {name.lower(): name for name in available}
    known |= {name[: -len("ExecutionProvider")].lower(): name for name in available}
    for name in session.backends:
        if name.lower() not in known:
            raise ValueError(f"it has no provider {name}, only {', '.join(available)}")
    providers = [known[name.lower()] for name in session.backends] or [cpu]

    def create(providers: list[str], *settings: str) -> Any:
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its exceptions say the same
        if session.options.get("is_golden"):
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        # Idle threads would otherwise spin on the cores that write the dump.
        for setting in ("session.force_spinning_stop", *settings):
            options.add_session_config_entry(setting, "1")
        return onnxruntime.InferenceSession(
            session.model, options, providers, enable_fallback=False
        )

    session.fell_back = False
    if providers[0] == cpu:
        loaded = create(providers)
    else:
        try:
            loaded = create(providers[:1], "session.disable_cpu_ep_fallback")
        except Exception:  # its exceptions share no other base
            loaded, session.fell_back = create(providers), True
    inputs = [described["name"] for described in session.inputs]
    outputs = [described["name"] for described in session.outputs]

    def infer(arrays: list[Array]) -> list[Array]:
        return list(loaded.run(outputs, {name: arrays[n] for n, name in enumerate(inputs)}))

    return infer


RUNNER = PythonRunner(
    name="onnxruntime",
    title="ONNX Runtime",
    formats=["onnx"],
    modules=["onnxruntime"],
    load=load,
    requirement="onnxruntime",
    has_backends=True,
)
register_runtime(RUNNER)


class OnnxRuntimeRunner(GoldenRunner):
    """A golden run on ONNX Runtime's CPU provider, with every node run as it stands."""

    runner = RUNNER

    def _session(self, job: Job, target: Target) -> Session:
        # Not above: given another kind of model, it must say so even without the extra.
        from armdebug.formats.onnx.file import OnnxFile
        from armdebug.formats.onnx.mending import round_halves, unsign_weights
        from armdebug.formats.onnx.session import add_outputs

        for name, slot in self.network.outputs.items():
            if not slot.layer.is_constant and not slot.tensor:
                raise ValueError(f"output {name!r} has a type that is unknown or not supported")
        file = OnnxFile(job.model.path.read_bytes(), job.model.path)
        slots = (slot for layer in self.network.layers for slot in layer.outputs)
        dtypes = {slot.tensor[1]: slot.info.dtype for slot in slots if slot.tensor}
        round_halves(file, dtypes)
        unsign_weights(file, dtypes)
        halves = [name for name, dtype in dtypes.items() if dtype is DataType.FLOAT16]
        add_outputs(file.model, [*(slot.tensor[1] for slot in job.taps if slot.tensor), *halves])
        session = self.runner.session(job, target, file.model.SerializeToString())
        session.options["is_golden"] = True
        return session
