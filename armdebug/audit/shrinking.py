"""Specimens near one that failed: smaller ones to reproduce it, and others to bound it."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from armdebug.audit.specimens import Origin, Specimen, Workshop

#: How many scripts are drawn for each specimen that is wanted, at most. Many give the same model.
_ATTEMPTS = 4


def specimens_near(
    specimen: Specimen, count: int, kinds: Sequence[str], workshop: Workshop, rng: random.Random
) -> list[Specimen]:
    """Up to `count`, of which two thirds are simpler. `kinds` are those that the target runs."""
    origin = specimen.origin
    if origin is None:
        return []
    seen = {(origin.kind, *origin.choices)}

    def drawn(origins: Iterator[Origin], wanted: int, most: float) -> list[Specimen]:
        found: list[Specimen] = []
        for near in filter(None, map(workshop.draw, islice(origins, wanted * _ATTEMPTS))):
            assert near.origin
            key = (near.kind, *near.origin.choices)
            if key in seen or near.elements > most:
                near.discard()
                continue
            seen.add(key)
            near.is_variant = True
            found.append(near)
            if len(found) == wanted:
                break
        return found

    simpler = drawn(_simpler(origin, rng), count - count // 3, specimen.elements)
    return simpler + drawn(_changed(origin, kinds, rng), count // 3, float("inf"))


def _simpler(origin: Origin, rng: random.Random) -> Iterator[Origin]:
    """Lower some of the choices: by turns many, for speed, and few, in case most of them matter."""
    made = [place for place, choice in enumerate(origin.choices) if choice]
    while made:
        for count in (len(made) * 2 // 3, 2, len(made) // 3, 1):
            choices = list(origin.choices)
            places = rng.sample(made, min(max(count, 1), len(made)))
            for place in places:
                choices[place] = rng.choice([0, choices[place] // 2, choices[place] * 3 // 4])
            if len(places) == 1 and rng.random() < 0.3:  # a lower count, of axes say, needs fewer
                del choices[places[0] + 1 : places[0] + 2]
            yield replace(origin, choices=choices)


def _changed(origin: Origin, kinds: Sequence[str], rng: random.Random) -> Iterator[Origin]:
    """Its choices on another kind of data, with a few changed, or with the later ones made anew."""
    while origin.choices:
        yield replace(origin, kind=rng.choice(kinds))
        choices = list(origin.choices)
        for place in rng.sample(range(len(choices)), len(choices) // 4 + 1):
            choices[place] = rng.randint(0, 2 * choices[place] + 5)
        yield replace(origin, choices=choices)
        kept = origin.choices[: rng.randrange(len(choices))]
        yield replace(origin, seed=rng.randrange(2**31), choices=kept)
