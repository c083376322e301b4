"""A comparison with its sentences, which the terminal, the page and the files then lay out."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from armdebug.compare.findings import (
    Advice,
    Doubt,
    Finding,
    OtherInput,
    QuantizationNoise,
    Remark,
    Unjudged,
)
from armdebug.compare.report import Comparison, Fault, LayerReport, Status, Verdict
from armdebug.reports.causes import cause_advice, cause_sentence
from armdebug.reports.findings import ADVICE, MOST_NAMES, UNJUDGED, sentence
from armdebug.reports.known import known_sentence
from armdebug.reports.summary import drift_sentence, fault_groups, output_sentences
from armdebug.reports.where import where_sentence
from armdebug.reports.words import counted, listed, placed

_MOST_SENTENCES = 50


@dataclass(frozen=True)
class Culprit(Fault):
    @property
    def cause(self) -> str | None:
        """A sentence, given only if a replay with that fault reproduces the dump."""
        return cause_sentence(self.diagnosis) if self.diagnosis else None

    @property
    def where(self) -> str:
        """A sentence on which elements are wrong."""
        return where_sentence(self.pattern)

    @property
    def known(self) -> str | None:
        """Sentences on the runtime's known defect that this layer sets off, if there is one."""
        return known_sentence(self.known_defect) if self.known_defect else None


@dataclass(frozen=True, repr=False)
class Description(Comparison):
    faults: Sequence[Culprit] = ()
    culprit: Culprit | None = None

    @property
    def headline(self) -> str:
        """One sentence, with the verdict and how many tensors were compared."""
        word, rest = self.finding
        return f"{word}{rest} ({self.count})."

    @property
    def count(self) -> str:
        """A fused layer makes no tensor, so it does not count."""
        tensors = sum(row.status is not Status.FUSED for row in self.layers)
        return f"{self.compared:,} of {counted(tensors, 'tensor')} compared"

    @cached_property
    def finding(self) -> tuple[str, str]:
        """The headline's first words, which give the verdict, and the rest of them."""
        differing = [row for row in self.layers if row.status.is_compared and _differs(row)]
        if self.verdict is Verdict.INPUTS_DIFFER:
            other = " from those given" if self.command == "check" else ""
            names = listed(row.name for row in self.differing_inputs)
            return "The inputs differ", f"{other}, in {names}: no layer is to blame"
        if self.verdict is Verdict.INCONCLUSIVE:
            return "Inconclusive", ": no fault was found, but not everything could be judged"
        if self.verdict is Verdict.IDENTICAL:
            return "Identical", " to the replay" if self.command == "check" else ""
        if self.verdict is Verdict.ROUNDING:
            since = f", from {listed([differing[0].name])} on" if self.command == "diff" else ""
            return "Rounding only", since
        word = "Non-finite" if self.verdict is Verdict.NON_FINITE else "Different"
        if self.culprit is None:
            return (
                word,
                f": the runs part at {listed([differing[0].name])}, and no layer stands out",
            )
        return word, f": {self._blame(self.culprit, differing)}"

    def _blame(self, culprit: Culprit, differing: Sequence[LayerReport]) -> str:
        place = placed(culprit.name or culprit.row.operator, culprit.slot, culprit.inference)
        if self.quantization_noise:
            return f"the suspect is {place}, whose own error stands out"
        if not culprit.certain:
            if differing[0] is culprit.row or self.has_model:
                return f"the first difference, and the suspect, is {place}"
            return f"the first difference is in {differing[0].name}, and the suspect is {place}"
        if self.verdict is Verdict.NON_FINITE:
            blame = f"{place} makes NaN or Inf"
        elif culprit.has_gap and culprit.cause is None:
            blame = f"the fault is in {place} or the gap before it"
        else:
            blame = f"{place} is at fault"
        if self.command == "diff":
            blame += f" in {culprit.dump}"
        if len(self.faults) > 1:
            blame += f", one of {len(self.faults):,} faulty layers"
        return blame

    @cached_property
    def input_changes(self) -> list[OtherInput]:
        """How each input differs, if that is the verdict."""
        names = {row.name for row in self.differing_inputs}
        return [x for x in self.findings if isinstance(x, OtherInput) and x.name in names]

    @cached_property
    def quantization_noise(self) -> QuantizationNoise | None:
        """For a float run against a quantized one."""
        return next((x for x in self.findings if isinstance(x, QuantizationNoise)), None)

    @cached_property
    def summary(self) -> list[tuple[str, str]]:
        """What the terminal and the page say below the headline, each with its label."""
        lines = [("Cause", sentence(note)) for note in self.input_changes]
        inferences = len({row.inference for row in self.layers})
        if self.quantization_noise:
            lines.append(("Where", sentence(self.quantization_noise)))
        elif culprit := self.culprit:
            if culprit.cause:
                lines.append(("Cause", culprit.cause))
            lines.append(("Where", culprit.where))
            if culprit.has_gap:
                span = listed(culprit.span, 12)
                lines.append(("Span", f"The dump has a gap, so the fault lies among {span}."))
            if inferences > 1 and culprit.inferences and culprit.certain:
                which = listed(map(str, culprit.inferences), 8)
                share = f"{len(culprit.inferences):,} of {inferences:,} inferences"
                lines.append(("When", f"In {share}: {which}."))
            lines += [
                ("Known", text) for text in dict.fromkeys(x.known for x in self.faults) if text
            ]
            lines += [("Faults", text) for text in fault_groups(self, inferences)]
        elif self.verdict is Verdict.DIFFERENT:
            lines.append(("Where", drift_sentence(self)))
        lines += [("Unjudged", text) for text in self._unjudged.values()]
        lines += [("Outputs", text) for text in output_sentences(self, inferences)]
        if self.advice:
            lines.append(("Next", self.advice))
        return lines

    @cached_property
    def _unjudged(self) -> dict[Unjudged, str]:
        names: defaultdict[Unjudged, list[str]] = defaultdict(list)
        for row in self.layers:
            if row.status is Status.INCONCLUSIVE and row.unjudged:
                names[row.unjudged].append(row.name)
        return {why: f"{listed(names[why], MOST_NAMES)}: {UNJUDGED[why][0]}." for why in names}

    @property
    def advice(self) -> str | None:
        """What to do next, if anything."""
        if self.culprit and self.culprit.known_defect:
            return self.culprit.known_defect.remedy
        step = self._next_step()
        return ADVICE[step] if step else None

    def _next_step(self) -> Advice | None:
        if self.verdict is Verdict.INPUTS_DIFFER:
            is_explained = any(note.changes and not note.is_harmless for note in self.input_changes)
            return Advice.MEND_PREPROCESSING if is_explained else Advice.SAME_INPUTS
        if self.verdict is Verdict.INCONCLUSIVE:
            steps = [doubt.advice for doubt in self.doubts]
            return next(iter(steps + [UNJUDGED[why][1] for why in self._unjudged]), None)
        if self.culprit is None and Remark.REAL_VALUES in self.findings:
            return Advice.MEASURE_ACCURACY if self.verdict is Verdict.DIFFERENT else None
        if self.culprit is None:
            return Advice.GIVE_MODEL if self.verdict is Verdict.DIFFERENT else None
        if self.culprit.has_gap and self.culprit.certain:
            return Advice.DUMP_EVERY_LAYER
        if self.culprit.remedy:
            return self.culprit.remedy
        if self.culprit.diagnosis and (advice := cause_advice(self.culprit.diagnosis)):
            return advice
        return Advice.CHECK_MODEL_FILE if self.culprit.row.is_constant else Advice.SEND_REPRODUCER

    @cached_property
    def problems(self) -> list[str]:
        """Cut records, unfinished runs and unexplained absences. With any, nothing passes."""
        return _capped(map(sentence, self.doubts))

    @cached_property
    def _in_summary(self) -> list[Finding]:
        return [*self.input_changes, *filter(None, [self.quantization_noise])]

    @cached_property
    def notes(self) -> list[str]:
        notes = (x for x in self.findings if not isinstance(x, Doubt) and x not in self._in_summary)
        return _capped(map(sentence, notes))

    @property
    def warnings(self) -> list[str]:
        """Every remark: those in the summary, the problems, what was not judged, and the notes."""
        unjudged = [f"Not judged: {text}" for text in self._unjudged.values()]
        return [*map(sentence, self._in_summary), *self.problems, *unjudged, *self.notes]


def _differs(row: LayerReport) -> bool:
    return row.status is not Status.IDENTICAL


def _capped(sentences: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(sentences))
    if len(distinct) <= _MOST_SENTENCES:
        return distinct
    rest = len(distinct) - _MOST_SENTENCES
    return [*distinct[:_MOST_SENTENCES], f"And {rest:,} more like these."]
