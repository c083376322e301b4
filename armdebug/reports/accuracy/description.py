"""The findings of `accuracy`, with their sentences."""

import math
from dataclasses import dataclass
from functools import cached_property

from armdebug.accuracy.results import Accuracy, Diagnosis, OutputAccuracy, WorstInput
from armdebug.reports.accuracy.sentences import (
    advice_sentence,
    cause_sentence,
    decibels,
    gain,
    percent,
)
from armdebug.reports.words import counted, listed

_MOST_OUTPUTS, _MOST_INPUTS = 6, 3
#: Fewer inputs than this make for a rough estimate.
_FEW_INPUTS = 8


@dataclass(frozen=True)
class HarmfulLayer:
    name: str
    #: Two sentences, and the same as data.
    cause: str
    advice: str
    diagnosis: Diagnosis

    @property
    def harm(self) -> str:
        layer = self.diagnosis.layer
        if layer.harm_sqnr_db == -math.inf:
            return "alone, it puts NaN or Inf in the outputs"
        alone = f"alone, it leaves the outputs {decibels(layer.harm_sqnr_db)}"
        if layer.harm_share >= 0.995:
            return f"{alone}, which is all of their noise"
        return (
            f"{alone}, or {percent(layer.harm_share)} of their noise" if layer.harm_share else alone
        )


@dataclass(frozen=True, repr=False)
class AccuracyDescription(Accuracy):
    @cached_property
    def culprits(self) -> list[HarmfulLayer]:
        """The most harmful first."""
        return [
            HarmfulLayer(each.layer.name, cause_sentence(each), advice_sentence(each), each)
            for each in self.diagnoses
        ]

    @property
    def headline(self) -> str:
        subject = "Quantization" if self.quantized_model else "Float16"
        inputs = counted(self.inputs, "input")
        if self.sqnr_db == math.inf:
            return f"{subject} changes no output ({inputs})."
        blame = f": {self.culprits[0].name} harms them most" if self.culprits else ""
        if self.sqnr_db == -math.inf:
            return f"{subject} puts NaN or Inf in the outputs{blame} ({inputs})."
        return (
            f"{subject} leaves the outputs an SQNR of {decibels(self.sqnr_db)}{blame} ({inputs})."
        )

    @cached_property
    def summary(self) -> list[tuple[str, str]]:
        """The outputs and the worst inputs, each with its label."""
        outputs = sorted(self.outputs, key=lambda output: output.sqnr_db)
        lines = [("Output", _output_sentence(output)) for output in outputs[:_MOST_OUTPUTS]]
        if rest := outputs[_MOST_OUTPUTS:]:
            lines.append(("Output", f"And {len(rest):,} more, which fare better."))
        if self.inputs > 1:
            lines += [("Worst", input_sentence(each)) for each in self.worst_inputs[:_MOST_INPUTS]]
        return lines

    @cached_property
    def next_steps(self) -> list[str]:
        steps, plan = [], self.keep_in_float
        if self.combined_gain_db > max((each.gain_db for each in self.diagnoses), default=0):
            steps.append(f"Together, these remedies {gain(self.combined_gain_db)}.")
        if plan.layers:
            steps.append(
                f"With no other change, keeping {listed(plan.layers, 8)} in float "
                f"{gain(plan.gain_db)}."
            )
        return steps

    @cached_property
    def notes(self) -> list[str]:
        notes = []
        if self.inputs < _FEW_INPUTS:
            notes.append(
                f"With {counted(self.inputs, 'input')}, the figures are rough, and a range that "
                "fits them may clip others: give a few dozen."
            )
        if self.trials < self.inputs:
            notes.append(
                f"Harm and gains were measured on {self.trials:,} of the inputs, the worst among "
                "them. `--trials` takes more."
            )
        if self.scheme.is_hybrid:
            notes.append(
                "Some layers have quantized weights and float inputs. A runtime may quantize those "
                "inputs as it runs, and that error is not counted here."
            )
        if self.format == "onnx" and not all(node.name for node in self.keep_in_float.nodes):
            notes.append(
                "ONNX Runtime excludes nodes by name, and some of those to keep in float have "
                "none: name the float model's nodes first."
            )
        return notes


def _output_sentence(output: OutputAccuracy) -> str:
    if output.sqnr_db == math.inf:
        return f"{output.name} is exact."
    facts = [f"SQNR {decibels(output.sqnr_db)}", f"off by up to {output.max_abs_error:.3g}"]
    if output.sqnr_db == -math.inf:
        facts = ["NaN or Inf"]
    if output.top1_agreement is not None:
        facts.append(f"top-1 agreement {percent(output.top1_agreement)}")
    return f"{output.name}: {', '.join(facts)}."


def input_sentence(worst: WorstInput) -> str:
    flip = ""
    if worst.classes and worst.classes[0] != worst.classes[1]:
        flip = ", class {} becomes {}".format(*worst.classes)
    return f"{worst.label}: {decibels(worst.sqnr_db)}{flip}."
