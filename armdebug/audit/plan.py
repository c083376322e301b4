"""From what the user asked for, to a search that is ready to run."""

import math
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from armdebug.audit.model_layers import WholeModel
from armdebug.audit.samples import all_cases
from armdebug.audit.search import Search
from armdebug.audit.specimens import Workshop
from armdebug.audit.streams import CaseStream, Stream
from armdebug.audit.subjects import subject_of
from armdebug.formats.format import format_named
from armdebug.graph.network import Network
from armdebug.runtimes.target import Target
from workloads.errors import require
from workloads.ops import OPERATORS

#: The minutes that an audit takes unless it is told: of every operator, and of those named.
_MINUTES, _MINUTES_FOR_SOME = 5, 1


def plan_search(
    target: Target,
    folder: Path,
    model: Network | None = None,
    ops: Sequence[str] = (),
    minutes: float | None = None,
    seed: int = 0,
    timeout: int | None = None,
) -> Search:
    """The models go in `folder`. The other parameters are those of `armdebug.audit`."""
    if minutes is None:
        minutes = _MINUTES_FOR_SOME if ops else _MINUTES
    require(0 < minutes < math.inf, f"--minutes must be a number above 0, not {minutes}")
    require(seed >= 0, f"--seed must be 0 or more, not {seed}")
    subject, operators = subject_of(target), _operators(ops)
    workshop = Workshop(folder, next(iter(subject.formats), None))
    streams: list[Stream]
    if model:
        require(model.model, "an audit needs a model file, and this network has none")
        streams = [x for x in WholeModel(model, seed).streams(workshop) if x.operator in operators]
        require(streams, f"the model has no layer to audit{_among(ops)}")
    else:
        if workshop.format:
            format_named(workshop.format)  # which says what to install, if anything is missing
        cases = [case for case in all_cases(compound=True) if case.operator in operators]
        cases = list(filter(workshop.can_draw, cases))
        require(cases, f"there is no .{workshop.format} model to make{_among(ops)}")
        streams = [
            CaseStream(case, kind, seed, workshop)
            for case in cases
            for kind in case.kinds
            if not (workshop.format and kind in case.undefined.split())
        ]
    return Search(subject, streams, workshop, seconds=60 * minutes, timeout=timeout, seed=seed)


def _operators(globs: Sequence[str]) -> set[str]:
    chosen = set() if globs else set(OPERATORS)
    for glob in globs:
        matches = {name for name in OPERATORS if fnmatchcase(name.lower(), glob.lower())}
        require(matches, f"--ops {glob!r} matches none of the names that `armdebug ops` lists")
        chosen |= matches
    return chosen


def _among(globs: Sequence[str]) -> str:
    return f" for --ops {' '.join(globs)}" if globs else ""
