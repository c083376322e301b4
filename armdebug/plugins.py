"""Plug-ins: modules that installed packages name under the entry point group `armdebug.plugins`.

Importing one is all that we do. It adds its operators, hypotheses or runtimes by the public calls.
"""

import logging
from functools import cache

GROUP = "armdebug.plugins"

log = logging.getLogger(__name__)


@cache
def load_plugins() -> None:
    """Import every installed plug-in, once. A broken one is reported, and the others still load."""
    from importlib.metadata import entry_points  # too slow to import for `--help`

    for entry in entry_points(group=GROUP):
        try:
            entry.load()
        except Exception as error:
            cause = " ".join(f"{type(error).__name__}: {error}".split())
            log.warning("the plug-in %s (%s) failed to load: %s", entry.name, entry.value, cause)
