"""Score the causes that `check` gives for real defects, and count those that it gives for noise.

    python -m benchmarks.causes [--noise N] [FOLDER...]

Each FOLDER is named after a runtime, as in `LABELS`. It has a folder for each defect, such as
`3-Mean`, which holds the model and its `dump`. `armdebug audit -o` writes such folders.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import armdebug
from benchmarks.cause_labels import LABELS
from tests.compare.explain.corruptions import corrupted

OUTCOMES = ("right", "absent", "wrong", "unlabelled")


def outcome(runtime, operator, cause):
    if cause is None:
        return "absent"
    if (runtime, operator) not in LABELS:
        return "unlabelled"
    kinds = {each.mistake for each in (cause, *cause.rivals)}
    return "right" if kinds & set(LABELS[runtime, operator]) else "wrong"


def score(folder):
    outcomes = Counter()
    for model in sorted(folder.glob("*/model.*")):
        culprit = armdebug.check(model, model.parent / "dump").culprit
        if culprit is None:
            print(f"{model.parent}: no fault, so it is left out")
            continue
        operator = model.parent.name.partition("-")[2]
        result = outcome(folder.name, operator, culprit.diagnosis)
        outcomes[result] += 1
        print(f"{model.parent}: {result}: {culprit.cause or culprit.where}", flush=True)
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--noise", type=int, default=0, help="how many random corruptions to try")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the first")
    arguments = parser.parse_args()
    scores = {folder.name: score(folder) for folder in arguments.folders}
    total = sum(scores.values(), Counter())
    if scores:
        print(f"{'':16}" + "".join(f"{name:>12}" for name in OUTCOMES))
        for runtime, counts in (*scores.items(), ("all", total)):
            print(f"{runtime:16}" + "".join(f"{counts[name]:>12}" for name in OUTCOMES))
    seeds = range(arguments.seed, arguments.seed + arguments.noise)
    faults = {seed: fault for seed in seeds if (fault := corrupted(seed))}
    named = {seed: fault.cause for seed, fault in faults.items() if fault.cause}
    for seed, cause in named.items():
        print(f"seed {seed}: {cause}")
    if faults:
        print(f"{len(faults)} corruptions were found, and {len(named)} were given a cause")
    return bool(total["wrong"] or named)


if __name__ == "__main__":
    sys.exit(main())
