"""Finds the rule book: the rules' pages and the knowledge tables."""

from functools import cache
from pathlib import Path


@cache
def rulebook_folder() -> Path:
    """`rules/` in a checkout; `smellscan/rulebook/` once installed."""
    package = Path(__file__).parent.parent
    installed = package / "rulebook"
    return installed if installed.is_dir() else package.parent / "rules"
