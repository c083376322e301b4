"""A second look at a tensor after a gap, where the runtime may have used float16 unseen."""

from armdebug.compare.findings import Remark, Unjudged
from armdebug.compare.replay.doubts import is_large
from armdebug.compare.replay.judgement import Judgement, judge
from armdebug.compare.replay.precision import to_float16
from armdebug.compare.walk.inference import Reading
from armdebug.compare.walk.span import Span


def reconsidered(reading: Reading, outcome: Judgement | Unjudged) -> Judgement | Unjudged:
    """The `outcome` of judging a tensor, or a milder one if float16 in its gap explains it."""
    ref, dumped, walk = reading.ref, reading.dumped, reading.ref.walk
    is_off = outcome.is_fault if isinstance(outcome, Judgement) else outcome is Unjudged.AFTER_GAP
    if not is_off or dumped is None or ref.is_copy or not walk.is_after_gap(ref.slot):
        return outcome
    span = Span(ref)
    if not any(walk.planner.leeway(x.layers).float16_weights for x in span.operations):
        return outcome
    span.known |= {
        s: x.map(to_float16)
        for s, x in span.known.items()
        if s.layer.is_constant and s.info.dtype.is_float
    }
    replay = span.replay(bounded=True)
    other = judge(replay, ref.slot.index, dumped, is_after_gap=True)
    if isinstance(other, Unjudged):
        return other
    if not other.is_fault:
        walk.run.findings.append(Remark.FLOAT16_WEIGHTS)
        return other
    # An accelerator may also have run some layers of the gap in float16, and not others.
    is_accelerated = walk.run.dump.outputs_only or (ref.record and ref.record.accelerated)
    if is_accelerated and ref.slot.info.dtype.is_float and not other.is_non_finite:
        expected = replay.results[ref.slot.index].values
        if not is_large(expected, dumped, ref.slot.info, is_narrow=True):
            return Unjudged.AFTER_GAP
    return outcome
