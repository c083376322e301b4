"""What the program says on stderr while it works.

Library code logs to its module's logger, under `armdebug`; the command line shows it.
"""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        package, _, source = record.name.partition(".")
        if package == "workloads":  # the Compute Library's form
            time = self.formatTime(record, "%d-%m-%Y %I:%M:%S")
            return f" [{source}][{time}][{record.levelname}]  {record.getMessage()}"
        return f"armdebug: {printable(record.getMessage())}"


@contextmanager
def show_notices(level: str) -> Iterator[None]:
    """Show both packages' logs, from `level` up, on stderr."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter())
    loggers = [logging.getLogger(package) for package in ("armdebug", "workloads")]
    for logger in loggers:
        logger.addHandler(handler)
        logger.setLevel(level.upper())
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeHandler(handler)
            logger.setLevel(logging.NOTSET)
