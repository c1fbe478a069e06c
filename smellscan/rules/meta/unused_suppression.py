"""Declares `unused-suppression`."""

from smellscan.core.finding import Level
from smellscan.rules.base import Rule


class UnusedSuppression(Rule):
    """A suppression comment that silences nothing, or names no known rule."""

    name = "unused-suppression"
    family = "meta"
    level = Level.NOTE
    tags = ("maintainability",)
