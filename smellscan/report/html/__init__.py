"""One self-contained page, for judging a repository at a glance."""

from smellscan.report.html.page import render

__all__ = ["render"]
