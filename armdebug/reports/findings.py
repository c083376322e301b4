"""The sentence for each kind of note, and for each piece of advice."""

from pathlib import Path

from armdebug.compare import findings as found
from armdebug.compare.findings import Advice, Finding, Remark, Unjudged
from armdebug.dumps.saved.tensors import Assumption
from armdebug.probe.notes import TargetNote
from armdebug.reports.inputs import input_sentence
from armdebug.reports.probe import target_sentence
from armdebug.reports.words import acceleration, listed, spelled
from armdebug.runtimes.dialect import Absence

MOST_NAMES = 200

ADVICE = {
    Advice.CAPTURE_AGAIN: "Capture the dump again, whole: nothing can pass without it.",
    Advice.CHECK_EACH_DUMP: (
        "A dump lacks its input, which may be what differs: use `armdebug check -d` on it."
    ),
    Advice.CHECK_MODEL_FILE: "Check that the device loads this very model file.",
    Advice.DUMP_EVERY_LAYER: (
        "Dump every layer, as `-p` does, or as `armdebug check -m MODEL -d INPUT -T RUNTIME` does."
    ),
    Advice.DUMP_LOSSLESSLY: "Save the tensors as `.npy` files, which keep every digit.",
    Advice.GIVE_INPUTS: "Give the run's inputs with `-d`.",
    Advice.GIVE_MODEL: "Give the model with -m, to tell a fault from rounding that has built up.",
    Advice.GUARD_INPUT: "Look at where that input comes from: the model or its data needs a guard.",
    Advice.KEEP_FLOAT32: (
        "Run in float32, as without --fp16-turbo-mode, or rescale the values that reach this layer."
    ),
    Advice.LEAVE_LAYER_OUT: (
        "To judge the rest without such a layer, leave it out with `--layers '!NAME'`."
    ),
    Advice.MEASURE_ACCURACY: (
        "`armdebug accuracy FLOAT QUANTIZED -d DATA` measures which layers harm the outputs, "
        "and why."
    ),
    Advice.MEND_PREPROCESSING: (
        "Mend the app's preprocessing. If it is already what the model was trained with, then the "
        "other input is the wrong one: check that, and any `--mean` and `--std`."
    ),
    Advice.RUN_PRECISELY: (
        "Run again in float32, with float weights: a fault that stays will then show."
    ),
    Advice.SAME_INPUTS: (
        "Run both on the same inputs: `armdebug run -d DUMP` takes those of a dump."
    ),
    Advice.TRY_ANOTHER_BACKEND: (
        "Check the model on another backend or input, to see whose outputs are the odd ones."
    ),
    Advice.SEND_REPRODUCER: (
        "Run this layer on another backend, and send the vendor the folder that "
        "`armdebug check` writes with `--repro DIR`."
    ),
}

#: Why a tensor has no verdict, and the step that would give it one.
UNJUDGED = {
    Unjudged.UNSUPPORTED: ("nothing here can run its operator", Advice.LEAVE_LAYER_OUT),
    Unjudged.LACKS_INPUT: ("the dump lacks an input that it depends on", Advice.GIVE_INPUTS),
    Unjudged.LOST_DIGITS: (
        "the text has cut digits off its inputs, and the result depends on them",
        Advice.DUMP_LOSSLESSLY,
    ),
    Unjudged.FEW_DECIMALS: ("six decimals leave too few digits of it", Advice.DUMP_LOSSLESSLY),
    Unjudged.AFTER_GAP: (
        "it is off, but the layers before it are not in the dump, and their rounding could do that",
        Advice.DUMP_EVERY_LAYER,
    ),
    Unjudged.COARSE_KERNEL: (
        "it is far off, but a correct kernel that computes in so few bits could be too",
        Advice.RUN_PRECISELY,
    ),
}

_PHRASES: dict[Finding, str] = {
    **{reason: f"not judged: {why}" for reason, (why, _) in UNJUDGED.items()},
    Absence.CONSTANT: "it is a constant",
    Absence.DAMAGED: "its record is damaged",
    Absence.FILE_NAME: "Arm NN's -F drops a name that has a / or is too long for a file",
    Absence.FUSED: "made part of another layer",
    Absence.GIVEN: "given apart",
    Absence.INSIDE_OPERATOR: "it is inside one of the model's operators",
    Absence.LEFT_OUT: "left out by --layers",
    Absence.NOT_DELEGATED: "the delegate leaves it to TFLite",
    Absence.OPTIMIZED: "runtimes add and drop such layers",
    Absence.OUTPUTS_ONLY: "the dump holds only outputs",
    Absence.OVERWRITTEN: "Arm NN's -F keeps one tensor of each name",
    Absence.UNEXPLAINED: "not in the dump",
    Absence.UNTAPPED: "not tapped",
    Absence.UNREAD: "nothing reads it",
    Remark.BEYOND_DIGITS: "differs beyond the six printed digits",
    Remark.RANDOM: "random, so taken from the dump",
    Remark.REAL_VALUES: "compared in real values",
    Remark.LOOKS_QUANTIZED: "one side looks quantized",
}

_ASSUMPTIONS = {
    Assumption.CHANGED_NAMES: "its names are the model's, made safe for files",
    Assumption.TENSOR_INDICES: "its numbers are the indices of the model's tensors",
    Assumption.OPERATOR_INDICES: "its numbers are the indices of the model's operators",
    Assumption.OUTPUT_POSITIONS: "its numbers are the positions of the outputs",
    Assumption.OUTPUT_SIZES: "its tensors are the outputs of the same sizes",
    Assumption.JOINED_OUTPUTS: "it holds the outputs one after another",
    Assumption.RAW_BYTES: "its files hold raw little-endian values",
    Assumption.RAW_FLOAT16: "its files hold raw float16 values",
    Assumption.REAL_VALUES: "it holds quantized tensors as real values",
    Assumption.CHANNELS_FIRST: "its images are NCHW where the model's are NHWC",
    Assumption.CHANNELS_LAST: "its images are NHWC where the model's are NCHW",
}

_REMARKS = {
    Remark.BEYOND_DIGITS: "Some tensors print alike, but their checksums differ.",
    Remark.REAL_VALUES: (
        "The runs store their values differently, so real values are compared, and the error of "
        "quantization counts. To find a fault, check each run against its own model."
    ),
    Remark.LOOKS_QUANTIZED: (
        "One run looks quantized: give its model with -m, to compare real values."
    ),
    Remark.FLOAT16_WEIGHTS: (
        "Weights were rounded to float16 for layers that ran in float32, as --fp16-turbo-mode "
        "does where a layer has no float16 kernel."
    ),
    Remark.FLUSHED_DENORMALS: (
        "Some layers took weights or inputs below 6.1e-05 for zero, as float16 kernels may."
    ),
    Remark.BFLOAT16_PRODUCTS: "Some layers multiplied in bfloat16, as --enable-fast-math allows.",
    Remark.TRANSPOSE_MOVED: (
        "Arm NN moved a transpose up, so the layers after it differ in layout."
    ),
}


def phrase(finding: Finding) -> str:
    """A finding of one row."""
    match finding:
        case found.OnlyIn(dump):
            return f"only in {dump}"
        case found.OtherShapes((a, b)):
            return f"the shapes are {list(a)} and {list(b)}"
    return _PHRASES[finding]


def sentence(finding: Finding) -> str:
    """A finding of a whole comparison."""
    match finding:
        case Remark():
            return _REMARKS[finding]
        case found.OtherInput() | found.ConstantInput() | found.NarrowInput():
            return input_sentence(finding)
        case TargetNote():
            return target_sentence(finding)
        case found.Damaged(problem):
            return problem.message
        case found.LacksInputs(dump, names, inference):
            return f"{dump} lacks the input {listed(names)}{_during(inference)}."
        case found.LacksLayers(dump, names, inference):
            return f"{dump} has a gap: it lacks {listed(names)}{_during(inference)}."
        case found.ForeignLayers(dump, names):
            return f"{dump} holds {listed(names)}, which the model lacks."
        case found.ReplayFailed(name, error):
            return f"{name!r} cannot be replayed: {error}"
        case found.OtherInferenceCount((a, b), (in_a, in_b)):
            return f"The count of inferences is {in_a} in {a}, but {in_b} in {b}."
        case found.Borrowed(runtime, names):
            return f"{runtime} replayed the layers that we have no workload for: {listed(names)}."
        case found.Drawn(names):
            return f"Random, and so taken from the dump as they are: {listed(names)}."
        case found.Assumed(dump, assumption):
            return f"Assumed of {dump}: {_ASSUMPTIONS[assumption]}."
        case found.ExtraRecords(names):
            return f"Not in the model, and so not compared: {listed(names)}."
        case found.RanInFloat16(Path() as dump):
            return f"{dump} ran in float16, so its tolerances are wider."
        case found.RanInFloat16(name):
            return f"{name} ran in float16."
        case found.Accelerated(count, fell_back, dump):
            return (f"{dump}: " if dump else "") + acceleration(count, fell_back)
        case found.Biased(biases):
            layers = [f"{name} ({bias:+.2f} steps on average)" for name, bias in biases]
            return f"Stock kernels are biased, within their own tests' limits: {listed(layers)}."
        case found.UndefinedScales(name):
            return (
                f"{name} has an output scale so small that no integer kernel can reach it. Its "
                "whole range is far less than one step of its input, so any value passes."
            )
        case found.StateRestarts(name):
            return (
                f"{name} starts each inference from a zero state, as under Arm NN's parser. "
                "LiteRT and the delegates keep the state."
            )
        case found.OtherModelFile(dump, model, is_gone=True):
            return f"The model of {dump}, {model}, is gone or changed."
        case found.OtherModelFile(dump, model):
            return f"{dump} was made from another file, {model}."
        case found.ModelNotUsed(error):
            return f"No layer was replayed, as {error}."
        case found.InputAssumed(dump, name):
            return f"{dump} lacks the input {name}, and is taken to have had the other run's."
        case found.NonFiniteInput(name, inference, index):
            return f"Input {name} already holds NaN or Inf: at {list(index)}{_during(inference)}."
        case found.NonFiniteLater(name):
            return f"Further on, {name} makes NaN or Inf of its input."
        case found.BeyondFloat16(peaks):
            layers = [f"{name} ({spelled(peak)})" for name, peak in peaks]
            return f"In float16 these layers would overflow: {listed(layers, MOST_NAMES)}."
        case found.Amplified(origin, name, (before, after), in_steps):
            if in_steps:
                sizes = f"{before:g} to {after:g} steps"
            else:
                sizes = f"{before:.2%} to {after:.2%} of the range"
            return f"Rounding in {origin} is amplified by {name}, from {sizes}."
        case found.Unrepeatable(name, (first, second)):
            return (
                f"Inferences {first} and {second} had equal inputs but unequal results, from "
                f"{name} on: the device is not deterministic."
            )
        case found.QuantizationNoise(name, sqnr, usual, values, held):
            text = (
                f"{name} adds the most error: its own SQNR is {sqnr:.1f} dB, and the median "
                f"layer's {usual:.1f} dB."
            )
            if values and held:
                spans = (f"{low:.4g} to {high:.4g}" for low, high in (values, held))
                text += " Its results span {}, and its range holds {}.".format(*spans)
            return text
        case found.SharedFault(name):
            return f"Both runs depart from the model alike in {name}: try `armdebug check`."
    raise TypeError(f"no sentence for {finding!r}")


def _during(inference: int | None) -> str:
    return "" if inference is None else f" in inference {inference}"
