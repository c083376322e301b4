"""Inputs that differ, as the pictures that they are."""

import base64
import io
from typing import NamedTuple

import numpy as np

from armdebug.compare.findings import OtherInput
from armdebug.reports.description import Description
from workloads.tensor import Array

_MOST_INPUTS, _LONGEST_SIDE, _SHORTEST_SIDE = 2, 256, 4


class InputPicture(NamedTuple):
    name: str
    is_expected: bool
    #: A PNG, as a `data:` address.
    source: str
    least: float
    most: float


def input_pictures(report: Description) -> list[InputPicture]:
    """Both of a pair go from black to white over the expected values, so that a scale shows."""
    noted = {(x.name, x.inference) for x in report.findings if isinstance(x, OtherInput)}
    rows = [row for row in report.layers if (row.name, row.inference) in noted and row.metrics]
    pictures = []
    for row in rows[:_MOST_INPUTS]:
        if not (row.read_expected and row.read_actual and all(row.shape)):
            continue
        from armdebug.compare.preprocessing.images import as_images  # it loads Pillow

        pair = [
            as_images(read().astype(np.float32))[0] for read in (row.read_expected, row.read_actual)
        ]
        pair = [np.nan_to_num(image, posinf=0, neginf=0) for image in pair]
        if min(pair[0].shape[:2]) >= _SHORTEST_SIDE:
            for image in pair:
                shades = (image - pair[0].min()) / (np.ptp(pair[0]) or 1)
                extremes = float(image.min()), float(image.max())
                pictures.append(InputPicture(row.name, image is pair[0], _png(shades), *extremes))
    return pictures


def _png(shades: Array) -> str:
    from PIL import Image

    pixels = np.rint(shades.clip(0, 1) * 255).astype(np.uint8)
    image, file = (
        Image.fromarray(pixels[..., :3] if pixels.shape[2] > 1 else pixels[..., 0]),
        io.BytesIO(),
    )
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.save(file, "PNG")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
