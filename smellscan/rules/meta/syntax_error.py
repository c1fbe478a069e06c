"""Declares `syntax-error`."""

from smellscan.core.finding import Level
from smellscan.rules.base import Rule


class InvalidSyntax(Rule):
    """A file that no supported Python can decode, parse or compile."""

    name = "syntax-error"
    family = "meta"
    level = Level.ERROR
    tags = ("correctness",)
