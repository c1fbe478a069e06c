"""Sizes that an author has accepted in a comment to another linter."""

from collections.abc import Iterable

from smellscan.core.patterns import regex

_WAIVER = regex(
    r"#\s*(?:noqa:|pylint:\s*disable\s*=)[^#]*"
    r"\b(?:C901|(?:PL)?R091[25]|too-many-(?:statements|branches)|too-complex)\b"
)


def waives_size(lines: Iterable[str]) -> bool:
    """Whether the lines that head a function turn off a check of its length or complexity."""
    return any(map(_WAIVER.search, lines))
