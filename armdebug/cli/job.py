"""What `armdebug run` does, from its flags: Arm NN's ExecuteNetwork, step by step."""

import logging
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from armdebug.cli import data_flags
from armdebug.cli.target_flags import target_options
from armdebug.dumps.dump import Dump
from armdebug.dumps.folder import default_folder
from armdebug.dumps.record import Record
from armdebug.formats import load_network
from armdebug.formats.format import format_named
from armdebug.graph.network import Network
from armdebug.reports.destinations import require_writable, write_whole
from armdebug.reports.outputs import output_file, print_network_info, print_outputs
from armdebug.reports.terminal import reader_may_leave
from armdebug.run.executors import Repeated, is_ours, open_executor, run_target
from armdebug.run.inputs import (
    input_order,
    read_inputs,
    require_replaceable,
    stored_shapes,
    zero_inputs,
)
from armdebug.run.runtime import Runtime
from armdebug.runtimes.executor import DebugTarget
from armdebug.runtimes.loading import load
from armdebug.runtimes.target import Target
from workloads.errors import require
from workloads.parallel import set_threads
from workloads.profiling import Profiler
from workloads.tensor import Array

log = logging.getLogger(__name__)


class Job:
    """Making one reads and checks what was asked for; nothing runs or is written until `run`."""

    def __init__(self, flags: Namespace, ignored: Sequence[str] = ()):
        self.flags = flags
        if ignored:
            log.warning("these flags mean nothing here: %s", " ".join(ignored))
        self.target = run_target(**target_options(flags))
        require(flags.number_of_threads >= 0, "--number-of-threads must not be negative")
        set_threads(flags.number_of_threads)
        self.network = self._network()
        self.inferences = self._inputs()
        self.count: int = flags.iterations or len(self.inferences)
        self.output_names = self._output_names()
        self.output_paths = [Path(path) for path in flags.write_outputs_to_file]
        self.graph_path = Path(flags.model_path).with_suffix(".dot")
        self._check_destinations()

    def run(self) -> int:
        references = self._references()  # first: they may be refused, or lie where we will write
        debug = self._debug_target()
        try:
            self._run(debug)
        except BrokenPipeError:  # the reader of `-p`, such as `head`, has all that it wants
            if self.output_paths or self.flags.trace:
                self._run(None)
        return self._compare(references)

    def _run(self, debug: DebugTarget | None) -> None:
        flags, profiler = self.flags, Profiler()
        details = flags.output_network_details or flags.output_network_details_only
        inputs = Repeated(self.inferences, self.count)
        options = {"layers": flags.layers, "dump_format": flags.dump_format}
        with (
            profiler if flags.event_based_profiling or flags.trace or details else nullcontext(),
            open_executor(self.network, self.target, inputs, debug, **options) as main,
        ):
            graph = main.optimized if isinstance(main, Runtime) else self.network
            if flags.visualize_optimized_model:
                self._write_graph(graph)
            if not flags.do_not_print_output:
                with self._printing():
                    print_network_info(self.network)
            for inference, arrays in enumerate(inputs):
                self._emit(inference, main.run(arrays))
        if profiler.root.children:
            self._report_profile(profiler, graph if details else None)

    def _network(self) -> Network:
        flags = self.flags
        names, given = flags.input_name, flags.input_tensor_shape
        shapes = dict(zip(names, given, strict=False)) or given
        return load_network(
            flags.model_path,
            shapes=shapes or stored_shapes(flags.input_tensor_data, names),
            subgraph=flags.subgraph_number,
            parse_unsupported=not is_ours(self.target),
        )

    def _inputs(self) -> Sequence[list[Array]]:
        order = input_order(self.network, self.flags.input_name)
        if self.flags.input_tensor_data:
            data, scaling = self.flags.input_tensor_data, data_flags.scaling(self.flags)
            return read_inputs(
                self.network, data, order, batches=bool(self.flags.input_tensor_shape), **scaling
            )
        if self.network.inputs:
            log.warning("no input files were given (-d), so the inputs are zeros")
        return [zero_inputs(self.network)]

    def _output_names(self) -> list[str]:
        known = list(self.network.outputs)
        names: list[str] = self.flags.output_name or known
        require(set(names) <= set(known), f"the model's outputs are {known}, not {names}")
        return names

    def _check_destinations(self) -> None:
        flags, outputs = self.flags, len(self.output_names)
        sets = min(len(self.inferences), self.count)
        require(
            len(self.output_paths) in (0, outputs * sets, outputs * self.count),
            f"-w names {len(self.output_paths)} files, but needs one for each of the outputs "
            f"{self.output_names} and each set of inputs: {outputs * sets}",
        )
        sources = flags.model_path, flags.dump_dir, *data_flags.files(flags), *flags.compare_output
        graph = flags.visualize_optimized_model and self.graph_path
        paths = list(filter(None, (*self.output_paths, flags.trace, graph)))
        require(Path("-") not in paths, "-w and --trace take files, and not -")
        require_writable(paths, map(Path, filter(None, sources)))
        require_replaceable(paths)

    def _debug_target(self) -> DebugTarget | None:
        flags = self.flags
        if flags.dump_dir or flags.print_intermediate_layers_to_file or flags.dump_format == "npy":
            return Path(flags.dump_dir or default_folder())
        require(flags.print_intermediate_layers or not flags.layers, "--layers needs -p or -F")
        return "stdout" if flags.print_intermediate_layers else None

    def _emit(self, inference: int, outputs: dict[str, Array]) -> None:
        chosen = {name: outputs[name] for name in self.output_names}
        # The files go round, as the inputs do.
        start = inference * len(chosen) % max(len(self.output_paths), 1)
        for path, name in zip(self.output_paths[start:], chosen, strict=False):
            write_whole(path, output_file(path, name, chosen[name]))
        if not self.flags.do_not_print_output:
            with self._printing():
                print_outputs(chosen)

    def _printing(self) -> AbstractContextManager[None]:
        """A reader that leaves ends the run, unless files are still to be written."""
        has_files = self.output_paths or isinstance(self._debug_target(), Path)
        return reader_may_leave() if has_files else nullcontext()

    def _write_graph(self, graph: Network) -> None:
        from armdebug.reports.dot import network_dot

        write_whole(self.graph_path, network_dot(graph).encode())
        log.warning("wrote the graph to %s", self.graph_path)

    def _report_profile(self, profiler: Profiler, described: Network | None) -> None:
        from armdebug.reports.profile import profile_json, slowest_layers, trace_json

        flags, root = self.flags, profiler.root
        if flags.trace:
            write_whole(flags.trace, trace_json(root).encode())
        if flags.event_based_profiling or described:
            layers = described.layers if described else ()
            print(profile_json(root, layers, times=not flags.output_network_details_only))
        if flags.event_based_profiling:
            print(*slowest_layers(root), sep="\n", file=sys.stderr)

    def _compare(self, others: list[Dump]) -> int:
        """Compare a fresh run, layer by layer, with each thing asked for: -A, -B and -C."""
        if not others:
            return 0
        from armdebug.api import diff
        from armdebug.reports.comparison import print_comparison

        ours = self._dump(self.target)
        reports = [diff(other, ours, self.network) for other in others]
        with reader_may_leave():
            for report in reports:
                print_comparison(report)
        statuses = {report.exit_status() for report in reports}
        return 1 if 1 in statuses else max(statuses)

    def _references(self) -> list[Dump]:
        flags, dumps = self.flags, []
        if flags.compare_with_tflite and self.network.model:
            dumps.append(self._dump(Target(format_named(self.network.model.format).reference)))
        if flags.compare_output_with_backend:
            dumps.append(self._dump(self._on_backends(flags.compare_output_with_backend)))
        if flags.compare_output:
            dumps.append(load(",".join(flags.compare_output), self.network))
        return dumps

    def _on_backends(self, backends: Sequence[str]) -> Target:
        """For `-B`: the target's other backends if it was given some, and otherwise our own."""
        target = self.target
        if target.backends:
            return run_target(target.runtime, backends, on=target.on, timeout=target.timeout)
        return run_target(backends=backends)

    def _dump(self, target: Target) -> Dump:
        """A run's every tensor, in memory. Each set of inputs is run once."""
        records: list[Record] = []
        inputs = Repeated(self.inferences, min(self.count, len(self.inferences)))
        executor = open_executor(self.network, target, inputs, records.append)
        for arrays in inputs:
            executor.run(arrays)
        name = ",".join(target.backends) if is_ours(target) else target.name
        return Dump(records, Path(name), executor.provenance)
