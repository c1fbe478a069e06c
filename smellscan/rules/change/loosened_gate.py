"""Declares `loosened-gate`. The engine reports it, by a second scan under the earlier gate."""

from smellscan.core.finding import Level
from smellscan.rules.base import Rule


class LoosenedGate(Rule):
    """A change adds a finding, and hides it."""

    name = "loosened-gate"
    family = "change"
    level = Level.NOTE
    tags = ("maintainability",)
