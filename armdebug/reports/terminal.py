"""What all terminal output shares: 80 columns, colour only where it is wanted, and progress."""

import os
import re
import sys
import textwrap
import time
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

from armdebug.reports.notices import printable

Item = TypeVar("Item")

WIDTH = 80
_LABEL = 10
_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33}
_QUIET_SECONDS = 0.5


def reader_may_leave() -> AbstractContextManager[None]:
    """Around printing an answer: `| head` must cost neither the exit status nor later files."""
    return suppress(BrokenPipeError)


def style(text: str, name: str) -> str:
    """`text` in a colour or weight, if standard output is a terminal and NO_COLOR is not set."""
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb":
        return text
    return f"\x1b[{_CODES[name]}m{text}\x1b[0m"


def unstyled(text: str) -> str:
    return re.sub("\x1b\\[[0-9]+m", "", text)


def columns(text: str) -> int:
    """How wide plain text is: East Asian characters take two columns."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def fit(name: str, width: int) -> str:
    """A user's text made safe to print, and shortened in the middle to `width` columns."""
    text = printable(name)
    if columns(text) <= width:
        return text
    keep = min(len(text), width)
    shortened = text
    while columns(shortened) > width and keep > 3:
        shortened = f"{text[: (keep - 3) // 2]}...{text[len(text) - (keep - 2) // 2 :]}"
        keep -= 1
    return shortened


def wrap(text: str, indent: str = "") -> str:
    """A sentence made safe to print, and broken into lines. `indent` leads all but the first."""
    text = printable(text)
    # textwrap counts characters, so a filler stands for the second column of each wide one.
    filled = "".join(character.ljust(columns(character), "\0") for character in text)
    lines = textwrap.fill(
        filled, WIDTH - (filled != text), subsequent_indent=indent, break_on_hyphens=False
    )
    return lines.replace("\0", "")


def labelled(entries: Iterable[tuple[str, str]]) -> list[str]:
    """Sentences beside their labels. One like the last is left out, but for a problem's."""
    lines, last = [], ""
    for label, text in entries:
        shown = "" if label == last and label != "Problem" else f"{label}:"
        lines.append(wrap(f"  {shown:<{_LABEL}}{text}", " " * (_LABEL + 2)))
        last = label
    return lines


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], align: str, *, keep_names: bool = False
) -> list[str]:
    """The lines of a table of plain text, the header first. `align` has "<" or ">" per column.

    The widest left-aligned columns are shortened until it fits. With `keep_names`, a first cell
    that is too long goes whole above its row instead, so that it can be copied.
    """
    cells = [list(header), *([printable(cell) for cell in row] for row in rows)]
    widths = [min(max(map(columns, column)), WIDTH) for column in zip(*cells, strict=True)]
    flexible = [index for index, side in enumerate(align) if side == "<"]
    for _ in range(sum(widths) + 2 * (len(widths) - 1) - WIDTH if flexible else 0):
        widest = max(flexible, key=widths.__getitem__)
        widths[widest] -= widths[widest] > len("a...z")
    lines = []
    for row in cells:
        if keep_names and columns(row[0]) > widths[0]:
            lines += wrap(row[0]).splitlines()
            row[0] = ""
        lines.append("  ".join(map(_pad, row, widths, align)).rstrip())
    return [style(lines[0], "bold"), *lines[1:]]


def _pad(cell: str, width: int, side: str) -> str:
    text = fit(cell, width)
    padding = " " * (width - columns(text))
    return text + padding if side == "<" else padding + text


def progress(
    items: Sequence[Item], label: str, weigh: Callable[[Item], int] = lambda _: 1
) -> Iterator[Item]:
    """Go through `items`. If that takes a while, show a bar on a terminal's standard error."""
    if not sys.stderr.isatty():
        yield from items
        return
    total, done = sum(map(weigh, items)) or 1, 0
    due, is_shown = time.monotonic() + _QUIET_SECONDS, False
    try:
        for item in items:
            if time.monotonic() >= due:
                bar = "#" * (30 * done // total)
                line = f"\r{fit(label, 40)} [{bar:<30}] {done / total:4.0%}"
                print(line, end="", file=sys.stderr, flush=True)
                due, is_shown = time.monotonic() + 0.1, True
            yield item
            done += weigh(item)
    finally:
        if is_shown:
            print("\r" + " " * (WIDTH - 1), end="\r", file=sys.stderr, flush=True)
