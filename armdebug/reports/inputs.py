"""What is wrong with a run's inputs, in words."""

from collections.abc import Sequence
from typing import assert_never

from armdebug.compare.findings import ConstantInput, NarrowInput, OtherInput
from armdebug.compare.preprocessing import changes
from armdebug.compare.preprocessing.changes import Change, Mistake

_MISTAKES = {
    Mistake.CHANNELS_REVERSED: "has its channels reversed, BGR for RGB or RGB for BGR",
    Mistake.PLANAR: "is planar (CHW) where the model takes interleaved pixels (HWC)",
    Mistake.INTERLEAVED: "is interleaved (HWC) where the model takes planar channels (CHW)",
    Mistake.ALPHA_CHANNEL: "holds pixels of four channels (RGBA) that were read as three",
    Mistake.SIGNED_BYTES: (
        "lacks the signed shift of 128: its bytes were taken for int8 where they are uint8, "
        "or the reverse"
    ),
    Mistake.MIRRORED: "is mirrored, left for right",
    Mistake.FLIPPED: "is mirrored, top for bottom (flipped)",
    Mistake.TRANSPOSED: "is transposed, rows for columns (rotated and mirrored)",
    Mistake.OTHER_FILTER: "differs only as another resize filter makes it, which is no fault",
}


def input_sentence(note: OtherInput | ConstantInput | NarrowInput) -> str:
    subject = f"Input {note.name}" if note.name else "The input"
    match note:
        case ConstantInput(_, value):
            return f"{subject} is constant, {value:.4g} all over: was its buffer ever filled?"
        case NarrowInput(_, values, (low, high)):
            share = (values[1] - values[0]) / (high - low)
            return (
                f"{subject} fills little of its range, {share:.1%}: it spans {values[0]:.4g} to "
                f"{values[1]:.4g}, of {low:.4g} to {high:.4g}. Check how it is scaled."
            )
    if note.inference:
        subject += f", in inference {note.inference},"
    if not note.changes:
        return f"{subject} holds other values: no known change of preprocessing makes them."
    return f"{subject} {', and it '.join(map(change_phrase, note.changes))}."


def change_phrase(change: Change) -> str:
    match change:
        case Mistake():
            return _MISTAKES[change]
        case changes.Rotated(degrees):
            way = {90: "90 degrees clockwise", 180: "180 degrees"}
            return f"is rotated by {way.get(degrees, '90 degrees anticlockwise')}"
        case changes.RowStride(assumed, actual):
            return (
                f"has a wrong row stride: rows were taken to be {assumed:,} values apart, "
                f"and are {actual:,} apart"
            )
        case changes.Cropped((left, top, right, bottom), is_expected):
            place = f"{left:.0%} from the left and {top:.0%} from the top"
            if max(abs(left + right - 1), abs(top + bottom - 1)) < 0.03:
                place = "in the centre"
            part = f"{right - left:.0%} of the width and {bottom - top:.0%} of the height, {place}"
            if is_expected:
                return f"is not cropped, where the right input is: to {part}"
            return f"is cropped to {part}"
        case changes.Letterboxed(bars, is_expected):
            sides = zip(bars, ("left", "top", "right", "bottom"), strict=True)
            sizes = ", ".join(f"{size} at the {side}" for size, side in sides if size)
            verb = "is stretched, where the right input is" if is_expected else "is"
            return f"{verb} letterboxed, with bars of pixels: {sizes}"
        case changes.Rescaled():
            return _rescaled(change)
        case changes.SignedShift(amount):
            return (
                f"is off by {amount:+}, the signed shift between int8 and uint8: that offset, or a "
                "mean of 128, was left out or applied twice"
            )
        case changes.Constant(value):
            return f"is constant, {value:.4g} all over, as if its buffer was never filled"
        case _:
            assert_never(change)


def _rescaled(change: changes.Rescaled) -> str:
    kinds, terms = [], []
    if any(gain != 1 for gain in change.gains):
        kinds.append("scale")
        terms.append(f"times {_numbers(change.gains)}")
    if any(change.offsets):
        kinds.append("mean")
        terms.append(f"plus {_numbers(change.offsets)}")
    phrase = f"has another {' and '.join(kinds)}: it holds the right values {', '.join(terms)}"
    if change.scaling:
        means = [round(mean, 1) + 0.0 for mean in change.scaling[0]]
        phrase += f", as `--mean {_numbers(means)} --std {_numbers(change.scaling[1])}` gives them"
    return phrase


def _numbers(values: Sequence[float]) -> str:
    texts = [f"{value:.4g}" for value in values]
    return texts[0] if len(set(texts)) == 1 else ",".join(texts)
