"""What the benchmarks share: taking turns, whole processes, and a table of ratios."""

import os
import subprocess
import sys
import time
from pathlib import Path

ARMDEBUG = Path(sys.executable).with_name("armdebug")


def best_of(rounds, *jobs, repeats=1):
    """Each job's shortest time in seconds. They take turns, so that all meet the same machine.

    A turn is `repeats` runs: LiteRT's threads go on spinning after it ends, which slows the next.
    """
    times = [[] for _ in jobs]
    for _ in range(rounds):
        for job, taken in zip(jobs, times, strict=True):
            for _ in range(repeats):
                start = time.perf_counter()
                job()
                taken.append(time.perf_counter() - start)
    return [min(taken) for taken in times]


def process(*command, output=os.devnull, **environment):
    """A job that runs a command. Status 0 and 1 are fine."""
    # As for an installed package, bytecode may be cached.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}

    def run():
        with Path(output).open("wb") as file:
            words = list(map(str, command))
            status = subprocess.call(words, stdout=file, stderr=subprocess.DEVNULL, env=environment)
        assert status in (0, 1), command

    return run


def peak_megabytes(*command):
    """A child counts its parent's memory as its own, so a small process starts the command."""
    script = (
        "import resource, subprocess, sys;"
        "assert subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL) in (0, 1);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    return int(subprocess.check_output([sys.executable, "-c", script, *map(str, command)]))


def print_row(job, ours, peer):
    """Two times in seconds, and how many times faster ours is."""
    print(
        f"{job:<56} {1000 * ours:>9.2f} ms {1000 * peer:>9.2f} ms {peer / ours:>6.2f}x", flush=True
    )


def print_heading(title):
    print(f"\n{title:<56} {'armdebug':>12} {'peer':>12} {'ratio':>7}")
