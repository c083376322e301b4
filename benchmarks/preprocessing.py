"""Whether `check` names an app's mistakes in preprocessing, on scikit-image's photographs.

    python -m benchmarks.preprocessing

Each photograph meets each mistake of the tests, in two settings drawn by seed: a size, the app's
resize filter, the input's type, and whether `-d` gets the photograph or a tensor.
"""

import logging
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

import armdebug
from benchmarks.quantizers import photographs
from tests.compare.test_preprocessing import dump_of, network_of, stored


def mistakes(photograph, size, filter):
    """What should be named, and the app's pixels."""

    def resized(height=size, box=None):
        return np.asarray(photograph.resize((size, height), filter, box), np.float32)

    x, (width, height), bar = resized(), photograph.size, size // 8
    side = 0.875 * min(width, height)
    centre = np.array([width - side, height - side, width + side, height + side]) / 2
    yield "nothing", x
    yield "CHANNELS_REVERSED", x[..., ::-1]
    yield "Rescaled", x / 2 + 64
    yield "Rescaled", x - [30, 20, 10]
    yield "SIGNED_BYTES", (x + 128) % 256
    yield "PLANAR", x.transpose(2, 0, 1).reshape(x.shape)
    yield "Rotated", np.rot90(x)
    yield "MIRRORED", x[:, ::-1]
    yield "RowStride", np.pad(x, [(0, 0), (0, 4), (0, 0)]).ravel()[: x.size].reshape(x.shape)
    yield "Cropped", resized(box=tuple(centre))
    yield "Letterboxed", np.pad(resized(size - 2 * bar), [(bar, bar), (0, 0), (0, 0)])


def named(report):
    changes = [change for note in report.input_changes for change in note.changes]
    names = "+".join(getattr(change, "name", type(change).__name__) for change in changes)
    return "nothing" if report.passed else names or "other values"


def main(folder):
    rng, outcomes = np.random.default_rng(0), Counter()
    for number, photograph in enumerate(photographs() * 2):
        size, filter = int(rng.choice([32, 96, 224])), Image.Resampling(rng.choice([0, 1, 2, 3]))
        dtype, is_photograph = rng.choice(["int8", "float32"]), number % 2
        network = network_of(dtype, (1, size, size, 3))
        photograph.save(folder / "a.png")
        tensor = stored(
            np.float32(photograph.resize((size, size), Image.Resampling.BILINEAR)), dtype
        )
        given = (
            {"inputs": folder / "a.png", "mean": 128, "std": 128}
            if is_photograph
            else {"inputs": tensor}
        )
        for wanted, x in mistakes(photograph, size, filter):
            found = named(armdebug.check(network, dump_of(network, stored(x, dtype)), **given))
            outcomes["right input" if wanted == "nothing" else "mistake", found == wanted] += 1
            if found != wanted:
                print(f"{number}: {size} pixels, {filter.name}, {dtype}: {found} for {wanted}")
    for kind in ("mistake", "right input"):
        right, wrong = outcomes[kind, True], outcomes[kind, False]
        print(f"{kind}: judged rightly in {right} of {right + wrong}")


if __name__ == "__main__":
    logging.disable()
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
