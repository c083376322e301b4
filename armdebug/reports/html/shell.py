"""What every page shares: `assets/shell.html`, which a page's template extends, and BokehJS."""

from importlib.metadata import distribution, version
from pathlib import Path

import jinja2

from armdebug.reports.terminal import fit

_LONGEST_SENTENCE = 1000


def load_template(name: str) -> jinja2.Template:
    """A template in `assets/`."""
    return _environment().get_template(name)


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["plain"] = lambda text: fit(text, _LONGEST_SENTENCE)
    environment.globals.update(library=_library(), version=version("armdebug"))
    return environment


def _library() -> list[str]:
    """BokehJS, as the Bokeh package ships it. Importing that package would take a second."""
    package = distribution("bokeh")
    files = (f"bokeh/server/static/js/{name}.min.js" for name in ("bokeh", "bokeh-api"))
    return [Path(str(package.locate_file(file))).read_text("utf-8") for file in files]
