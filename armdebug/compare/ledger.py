"""What `check` and `diff` keep as they walk a model: the rows, and the faults among them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import median

from armdebug.compare.align.run import DumpedRun
from armdebug.compare.explain.explanation import explain
from armdebug.compare.findings import Biased, Finding, NonFiniteLater
from armdebug.compare.inferences import LayerKey, layer_keys
from armdebug.compare.replay.judgement import Judgement
from armdebug.compare.report import Comparison, Fault, LayerReport, Output, Status, Verdict
from armdebug.compare.rows import verdict_without_fault
from armdebug.compare.walk.inference import TensorRef
from armdebug.compare.walk.span import read_actual
from armdebug.compare.watches import Growth, not_our_own, unrepeatable
from armdebug.graph.network import CONSTANT, INPUT, Layer, Network, Slot
from armdebug.runtimes.known import KnownDefect, known_defect
from workloads.ops import Kind

#: In decibels. Two unrelated tensors of one size are at -3, or at 1.7 after a ReLU.
_UNRELATED = 4


@dataclass(frozen=True)
class _Wrong:
    """One wrong tensor in one inference."""

    ref: TensorRef
    judgement: Judgement
    row: LayerReport


class Ledger:
    def __init__(self, network: Network):
        self.network = network
        #: For each layer, what it has in common with itself in the networks for other shapes.
        self._keys: dict[Layer, LayerKey] = {}
        self.rows: list[LayerReport] = []
        self.outputs: list[Output] = []
        self.findings: list[Finding] = []
        self.growth = Growth()
        self._differing_inputs: list[LayerReport] = []
        self._biases: dict[str, float] = {}
        self._wrong: list[_Wrong] = []
        self._after_fault: set[Slot] = set()

    def begin(self, network: Network) -> None:
        """Take note of a network that an inference is about to be walked with."""
        if network.layers and network.layers[0] not in self._keys:
            self._keys |= layer_keys(network)

    def enter(self, layer: Layer) -> None:
        """Pass on what the layer inherits, whether it was dumped or not."""
        sources = [slot for slot in layer.inputs if slot]
        if not self._after_fault.isdisjoint(sources):
            self._after_fault.update(layer.outputs)
        self.growth.enter(sources, layer.outputs)

    def end_inference(self) -> None:
        self._after_fault = {slot for slot in self._after_fault if slot.layer.operator.stateful}
        self.growth.end_inference()

    def is_after_fault(self, slot: Slot) -> bool:
        return slot in self._after_fault

    def add(self, row: LayerReport, ref: TensorRef, judgement: Judgement | None) -> None:
        self.rows.append(row)
        if judgement and judgement.bias is not None:
            self._biases.setdefault(row.name, judgement.bias)
        if judgement and judgement.is_fault:
            if ref.slot.layer.operator is INPUT and not ref.is_copy:
                self._differing_inputs.append(row)
            elif judgement.status is not Status.DIFFERENT and self.is_after_fault(ref.slot):
                row.status = Status.INHERITED
                self.findings.append(NonFiniteLater(row.name))
            else:
                self._wrong.append(_Wrong(ref, judgement, row))
            self._after_fault.add(ref.slot)
        if row.total and not ref.is_copy:
            self.growth.add(row, ref.slot, row.total)

    def conclude(
        self, command: str, sources: tuple[str, str], runs: Sequence[DumpedRun]
    ) -> Comparison:
        findings = [*(x for run in runs for x in run.findings), *self.findings]
        findings += not_our_own(self.rows)
        for run in (run for run in runs if run.dump.is_accelerated):
            findings.append(replace(run.acceleration(), dump=run.dump.path if runs[1:] else None))
        if self._biases:
            findings.append(Biased(tuple(self._biases.items())))
        if command == "check":
            findings += unrepeatable(self.rows, self.network)
        faults: list[Fault] = []
        culprit, network = None, self.network
        if self._differing_inputs:
            verdict = Verdict.INPUTS_DIFFER
        elif self._wrong:
            # NaN and Inf spoil all that follows, so they come before an earlier, milder fault.
            first = next((x for x in self._wrong if x.judgement.is_non_finite), self._wrong[0])
            verdict = Verdict.NON_FINITE if first.judgement.is_non_finite else Verdict.DIFFERENT
            culprit, faults = self._explained(first)
            network = first.ref.walk.run.index.network
        else:
            verdict = verdict_without_fault(self.rows, findings)
            findings += self.growth.findings
        is_empty = not any(map(_is_result, self.rows))
        return Comparison(
            command=command,
            verdict=Verdict.INCONCLUSIVE if is_empty else verdict,
            sources=sources,
            layers=self.rows,
            faults=faults,
            culprit=culprit,
            outputs=self.outputs,
            differing_inputs=self._differing_inputs,
            findings=findings,
            is_empty=is_empty,
            network=network,
        )

    def _explained(self, first: _Wrong) -> tuple[Fault, list[Fault]]:
        """The culprit, and the fault of each layer, the culprit among them."""
        by_layer: dict[tuple[LayerKey, str], list[_Wrong]] = {}
        for wrong in self._wrong:
            by_layer.setdefault(self._layer_of(wrong), []).append(wrong)
        culprit = _fault(first, by_layer[self._layer_of(first)])
        if culprit.diagnosis is None:
            self._require_same_weights(first)
        order = {key: place for place, key in enumerate(dict.fromkeys(self._keys.values()))}
        faults = {self._layer_of(first): culprit}
        for key, of_layer in by_layer.items():
            if key not in faults:
                faults[key] = _fault(of_layer[0], of_layer, faults.values())
        return culprit, [faults[key] for key in sorted(by_layer, key=lambda key: order[key[0]])]

    def _layer_of(self, wrong: _Wrong) -> tuple[LayerKey, str]:
        """The name tells a layer from the converter after it, which the model lacks."""
        return self._keys[wrong.ref.slot.layer], wrong.row.name

    def _require_same_weights(self, first: _Wrong) -> None:
        """A model of the same shape with other weights is wrong everywhere, not in one place."""
        values = read_actual(first.ref) if first.judgement.metrics else None
        # A constant tensor cannot come from other weights, so it is a kernel's fault.
        if values is None or not values.min() < values.max():
            return
        run = first.ref.walk.run
        made_from, model = run.dump.provenance, self.network.model
        if made_from and model and made_from.model_sha256 == model.sha256:
            return
        wrong = {x.row for x in self._wrong if x.ref.walk.run is run}
        rows = [row for row in self.rows if row.layer and row.metrics and not row.inference]
        # A recurrent layer's first state is a constant, but no weight.
        states = {x.inputs[place] for x in self.network.layers for place, _ in x.operator.state}
        constants = [row for row in rows if row.is_constant and row.tensor not in states]
        changed = [row for row in constants if row in wrong]
        if len(changed) > 1 and 2 * len(changed) > len(constants):
            raise run.refusal(f"{len(changed)} of its {len(constants)} constants differ")
        weighted = [row for row in rows if row.layer and _weights_of(row.layer)]
        # Where the dump shows that the device holds the model's weights, the kernels are to blame.
        matching = {row.tensor for row in constants if row not in wrong}
        if any(row.layer and matching.issuperset(_weights_of(row.layer)) for row in weighted):
            return
        if len(weighted) > 2 and wrong.issuperset(weighted):
            likeness = median(row.metrics.sqnr for row in weighted if row.metrics)
            if likeness < _UNRELATED:
                raise run.refusal(
                    f"all {len(weighted)} weighted layers are far off, as other weights make them"
                )


def _fault(shown: _Wrong, of_layer: Sequence[_Wrong], earlier: Iterable[Fault] = ()) -> Fault:
    hints = {fault.diagnosis for fault in earlier if fault.diagnosis}
    fault = explain(shown.ref, shown.judgement, shown.row, hints)
    own_names = {layer.name for layer in (shown.row.layer, shown.ref.slot.layer) if layer}
    return replace(
        fault,
        inferences=tuple(dict.fromkeys(wrong.row.inference for wrong in of_layer)),
        has_gap=not own_names.issuperset(fault.span),
        dump=shown.ref.walk.run.dump.path,
        known_defect=_known_defect(shown, {*own_names, *fault.span}),
    )


def _known_defect(shown: _Wrong, names: set[str]) -> KnownDefect | None:
    """One that the blamed layers set off, or the others that their operators became."""
    run = shown.ref.walk.run
    if not run.dialect.defects or shown.judgement.status is not Status.DIFFERENT:
        return None
    network = run.index.network
    nodes = {layer.node for layer in network.layers if layer.name in names}
    if shown.row.is_constant:  # it may be a recurrent layer's first state
        readers = run.index.readers.get(shown.ref.slot, ())
        nodes = {layer.node for layer in readers if layer.operator.stateful}
    layers = [layer for layer in network.layers if layer.node and layer.node in nodes]
    backends = run.dialect.backends(run.dump, shown.ref.record)
    return known_defect(run.dialect.defects, network, layers, backends)


def _is_result(row: LayerReport) -> bool:
    """Inputs and constants that are right say nothing of a device."""
    if row.tensor is None or row.status in (Status.MISSING, Status.FUSED):
        return False
    return row.status is Status.DIFFERENT or row.tensor.layer.operator not in (INPUT, CONSTANT)


def _weights_of(layer: Layer) -> list[Slot]:
    constants = [slot for slot in layer.inputs if slot and slot.layer.operator is CONSTANT]
    return constants if layer.operator.kind is Kind.SUM else []
