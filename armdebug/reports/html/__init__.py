"""A comparison as one page that works offline. Python picks the data, and `assets/` draws it."""

from armdebug.reports.html.page import to_frame, to_html

__all__ = ["to_frame", "to_html"]
