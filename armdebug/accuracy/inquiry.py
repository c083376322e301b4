"""The steps of `accuracy`: survey all the data, rank the blocks by harm, explain the worst."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import reduce
from operator import or_

import numpy as np

from armdebug.accuracy import remedies
from armdebug.accuracy.blocks import Block
from armdebug.accuracy.causes import find_cause, is_too_wide
from armdebug.accuracy.evidence import Evidence, gather
from armdebug.accuracy.loops import Sum
from armdebug.accuracy.results import Accuracy, Diagnosis, FloatPlan, LayerAccuracy
from armdebug.accuracy.study import Study, label
from armdebug.accuracy.summaries import (
    decibels,
    layer_accuracy,
    output_accuracies,
    scheme_of,
    worst_inputs,
)
from armdebug.accuracy.survey import Survey, survey
from armdebug.accuracy.trials import Alone, Mended, Part, Variant, noises
from armdebug.accuracy.workers import Workers
from armdebug.compare.sources import Progress
from armdebug.run.data.dataset import DataSet
from workloads.errors import require
from workloads.tensor import Array

#: What the trials of one variant may cost by default, and those that sift all the blocks, in
#: multiplications. They are counted and not timed, so that every machine gives the same result.
_TRIALS_COST, _SIFTING_COST = 1e10, 5e10
_FEWEST_TRIALS, _MOST_TRIALS = 8, 64
#: After the sifting, so many blocks are measured on all the trials, by harm and by own error.
_FINALISTS, _NOISIEST = 8, 4
_MOST_CULPRITS = 5
#: A block that makes less than this share of the outputs' noise is no culprit.
_LEAST_SHARE = 0.05
#: What more layers in float must add to be worth their cost.
_WORTH_FLOAT_DB = 0.5
_PARTS = Part.CLIPPING, Part.WEIGHTS, Part.ROUNDING


def inquire(
    study: Study, data: DataSet, trials: int | None, executor: Executor | None, progress: Progress
) -> Accuracy:
    require(trials is None or trials > 0, "trials must be 1 or more")
    return _Inquiry(study, data, Workers(study, executor, progress), trials).run()


def survey_all(study: Study, data: DataSet, workers: Workers) -> Survey:
    """Each block's errors, over all the data."""
    pieces = workers.map(survey, len(data), lambda n: (n, data.sample(n)), runs=4)
    return reduce(Survey.merge, pieces)


class _Inquiry:
    def __init__(self, study: Study, data: DataSet, workers: Workers, trials: int | None):
        self._study, self._data, self._workers = study, data, workers
        self._survey = survey_all(study, data, workers)
        affordable = min(max(int(_TRIALS_COST / study.cost), _FEWEST_TRIALS), _MOST_TRIALS)
        self._trials, self._weights = _choose_trials(self._survey, len(data), trials or affordable)
        signals, errors = self._survey.outputs[:, :2].T
        require(
            signals.any() or errors.any(),
            f"{label(study.floats)} gives only zeros or NaN, from {data.label(0)} on",
        )
        #: What makes each output's noise count for as much.
        self._scales = 1 / np.where(signals > 0, signals, 1) / len(signals)
        self._noise = float(errors @ self._scales)
        #: For each trial, the outputs' noise in the quantized network as it came.
        self._usual = self._noises([Mended()], len(self._trials))[:, 0]

    def run(self) -> Accuracy:
        study = self._study
        harms = self._harms()
        ranked = sorted(harms, key=lambda block: -harms[block][0])
        culprits = [b for b in ranked[:_MOST_CULPRITS] if self._is_culprit(harms, b, ranked[0])]
        evidence = self._evidence(culprits)
        layers = {
            block: layer_accuracy(
                block, self._survey, evidence, position, *harms[block], self._noise
            )
            for position, block in enumerate(study.blocks)
            if block in harms
        }
        diagnoses, combined_gain, plan = self._diagnose(culprits, layers, evidence)
        return Accuracy(
            float_model=label(study.floats),
            quantized_model=label(study.quantized) if study.quantized else None,
            format=study.floats.model.format if study.floats.model else None,
            scheme=scheme_of(study),
            inputs=len(self._data),
            trials=len(self._trials),
            sqnr_db=decibels(1, self._noise),
            outputs=output_accuracies(study, self._survey),
            worst_inputs=worst_inputs(self._survey, self._data),
            layers=list(layers.values()),
            diagnoses=diagnoses,
            combined_gain_db=combined_gain,
            keep_in_float=plan,
        )

    def _noises(self, variants: Sequence[Variant], stop: int, start: int = 0) -> Array:
        """[trial, variant]: what each trial adds to the outputs' noise over all the data."""
        trials, weights = self._trials[start:stop], self._weights[start:stop]
        if not (trials and variants):
            return np.zeros((len(trials), len(variants)))
        pieces = self._workers.map(
            noises,
            len(trials),
            lambda n: self._data.sample(trials[n]),
            variants,
            runs=len(variants),
        )
        return np.asarray(np.concatenate(list(pieces)) @ self._scales * weights[:, None])

    def _harms(self) -> dict[Block, tuple[float, int]]:
        """For each block that is a layer: the outputs' noise from it alone, and the trials made."""
        blocks, sums, everything = self._study.blocks, self._survey.sums, len(self._trials)
        noisy = [position for position in range(len(blocks)) if sums[position, Sum.OWN] != 0]
        few = int(_SIFTING_COST / (self._study.cost * max(len(noisy), 1) / 2))
        few = min(max(few, 2), everything)
        sifted = self._noises(list(map(Alone, noisy)), few).sum(0)
        harms = {n: (self._over_all(x, few), few) for n, x in zip(noisy, sifted, strict=True)}
        with np.errstate(all="ignore"):
            own = np.nan_to_num(sums[noisy, Sum.OWN] / sums[noisy, Sum.SIGNAL], nan=np.inf)
        places = sorted({*np.argsort(-sifted)[:_FINALISTS], *np.argsort(-own)[:_NOISIEST]})
        rest = self._noises([Alone(noisy[place]) for place in places], everything, few).sum(0)
        for place, more in zip(places, rest, strict=True):
            harms[noisy[place]] = self._over_all(sifted[place] + more, everything), everything
        for position in reversed(noisy):
            if (source := self._imposer_of_range(blocks[position])) in harms:
                harms[source] = harms[source][0] + harms[position][0], harms[source][1]
        return {
            block: harms.get(position, (0, everything))
            for position, block in enumerate(blocks)
            if block.twin != [] or not block.is_lossless
        }

    def _imposer_of_range(self, block: Block) -> int:
        """The block before, if its range is far too wide and this one must share it. Else -1.

        A pooling layer, say, then loses much, but it is the range before it that is wrong.
        """
        for position, other in enumerate(self._study.blocks):
            if other.output in block.inputs and other is not block and other.grid == block.grid:
                least, most = self._survey.extremes[position]
                if is_too_wide(other.grid, (least, most)):
                    return position
        return -1

    def _over_all(self, noise: float, trials: int) -> float:
        """From the first trials to all the data, by what the quantized network loses on each."""
        usual = self._usual[:trials].sum()
        if 0 < usual < math.inf and self._noise < math.inf:
            return float(noise * self._noise / usual)
        return float(noise * self._weights.sum() / self._weights[:trials].sum())

    def _is_culprit(
        self, harms: dict[Block, tuple[float, int]], block: Block, worst: Block
    ) -> bool:
        harm = harms[block][0]
        return (
            harm > 0 and self._noise > 0 and (block is worst or harm >= _LEAST_SHARE * self._noise)
        )

    def _evidence(self, culprits: list[Block]) -> Evidence:
        suspects = sorted(self._study.positions(culprits))
        pieces = self._workers.map(
            gather,
            len(self._trials),
            lambda n: self._data.sample(self._trials[n]),
            *(self._survey.extremes, suspects),
            runs=3,
        )
        return reduce(Evidence.merge, pieces)

    def _gains(self, variants: Sequence[Mended]) -> dict[Mended, float]:
        distinct = list(dict.fromkeys(variants))
        after, before = self._noises(distinct, len(self._trials)).sum(0), self._usual.sum()
        return {
            variant: 0 if noise == before else decibels(before, noise)
            for variant, noise in zip(distinct, after, strict=True)
        }

    def _diagnose(
        self, culprits: list[Block], layers: dict[Block, LayerAccuracy], evidence: Evidence
    ) -> tuple[list[Diagnosis], float, FloatPlan]:
        study = self._study
        positions = [study.blocks.index(block) for block in culprits]
        parts = [Alone(position, part) for position in positions for part in _PARTS]
        by_part = self._noises(parts, len(self._trials)).sum(0).reshape(-1, len(_PARTS))
        causes = [
            find_cause(study, block, layers[block], _PARTS[row.argmax()], evidence.channels[n])
            for block, n, row in zip(culprits, positions, by_part, strict=True)
        ]
        options = [
            remedies.options(study, *each, layers) for each in zip(culprits, causes, strict=True)
        ]
        gains = self._gains([variant for each in options for variant in each.values()])
        diagnoses, advised, in_float = [], [], []
        for block, cause, each in zip(culprits, causes, options, strict=True):
            tried = {remedy: gains[variant] for remedy, variant in each.items()}
            floats = {remedy: tried[remedy] for remedy in each if each[remedy].floats}
            remedy, widest = remedies.choose(tried), next(reversed(floats), None)
            if remedy is None and layers[block].harm_sqnr_db == -math.inf:
                remedy = widest  # it overflows, and so does another block
            diagnoses.append(
                Diagnosis(layers[block], cause, remedy, tried[remedy] if remedy else 0)
            )
            if remedy:
                advised.append(each[remedy])
            if kept := remedies.choose(floats) or widest:
                in_float.append(each[kept])
        return diagnoses, *self._together(advised, in_float)

    def _together(self, advised: list[Mended], in_float: list[Mended]) -> tuple[float, FloatPlan]:
        """What all the advice gains, and the fewest layers in float that gain nearly the most."""
        everything = reduce(or_, advised, Mended())
        plans = [reduce(or_, in_float[:count], Mended()) for count in range(len(in_float) + 1)]
        gains = self._gains([everything, *plans])
        best = max(gains[plan] for plan in plans)
        plan = next(plan for plan in plans if gains[plan] >= best - _WORTH_FLOAT_DB)
        blocks = [self._study.blocks[position] for position in sorted(plan.floats)]
        nodes = remedies.nodes_of(self._study, blocks)
        names, inputs = remedies.names_of(blocks), remedies.inputs_of(blocks)
        return gains[everything], FloatPlan(names, nodes, inputs, gains[plan])


def _choose_trials(found: Survey, inputs: int, count: int) -> tuple[list[int], Array]:
    """The inputs to experiment on, and how many of all the inputs each stands for.

    A few inputs often make most of the noise, so the worst are among them, and stand for
    themselves. The others are spread evenly. They alternate, so that the first few are a fair mix.
    """
    count = min(count, inputs)
    worst = [each.position for each in found.worst[: count // 4]]
    rest = np.delete(np.arange(inputs), worst)
    others = rest[np.arange(count - len(worst)) * len(rest) // (count - len(worst))]
    weighted = [(int(position), len(rest) / len(others)) for position in others]
    for place, position in enumerate(worst):
        weighted.insert(2 * place, (position, 1))
    return [position for position, _ in weighted], np.array([weight for _, weight in weighted])
