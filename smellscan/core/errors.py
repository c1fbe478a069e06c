"""Errors that are the caller's to mend."""

from collections.abc import Iterable

from smellscan.core.spelling import suggest


class UsageError(Exception):
    """A wrong call, setting or input file. The message is one line that names the cause."""


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The likeliest candidate, for a hint. Only `Suggestion.fix` is sure enough for a repair."""
    from difflib import SequenceMatcher

    likely = suggest(name, candidates).candidates
    ratios = {other: SequenceMatcher(None, name.lower(), other.lower()).ratio() for other in likely}
    return next((other for other in likely if ratios[other] >= cutoff), None)


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A suffix for an error message, empty if nothing is close."""
    match = nearest(name, candidates)
    return f"; did you mean {match!r}?" if match else ""
