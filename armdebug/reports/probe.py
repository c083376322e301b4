"""The sentences for what `check` found out by running a model on a target."""

from armdebug.probe import notes
from armdebug.reports.words import listed


def target_sentence(note: notes.TargetNote) -> str:
    match note:
        case notes.RanOn(target, version, fell_back):
            where = f", at {target.on}" if target.on else ""
            rest = " It left some layers to the CPU's plain kernels." if fell_back else ""
            return f"The model ran on {version or target.command[0]}{where}.{rest}"
        case notes.TappedInBatches(batches):
            return f"The target cannot give every tensor at once, so it ran {batches} batches."
        case notes.Untappable(names):
            return (
                f"The target fails when asked for the output of {listed(names)}, so each is judged "
                "with the layer that reads it."
            )
        case notes.OnlyUnderTaps(names):
            return (
                f"Only under taps, which make a tensor an output, did {listed(names)} look wrong. "
                "That is no fault of your run, so the verdict rests on other taps."
            )
        case notes.ReadersGotRightValues(names):
            return (
                f"The output of {listed(names)} is wrong only as an output of the model: the "
                "layers that read it got the right values."
            )
        case notes.NeedsFusion(names):
            return (
                f"The fault needs {listed(names, 12)} fused: it vanishes when a tensor between "
                "them is tapped."
            )
        case notes.HiddenByDebugLayers():
            return "The fault vanishes under Debug layers, so only the outputs show it."
        case notes.FusionRounds(names):
            return (
                f"The outputs differ with and without taps, but fusing {listed(names)} moves them "
                "as far by rounding alone."
            )
        case notes.TapsChangeOutputs(names):
            when = f" when {listed(names)} are fused" if names else " without taps"
            return f"Every tapped tensor is right, but the outputs are different{when}."
    raise TypeError(f"no sentence for {note!r}")
