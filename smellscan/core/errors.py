"""Errors that are the caller's to mend."""

from collections.abc import Iterable


class UsageError(Exception):
    """A wrong call, setting or input file. The message is one line that names the cause."""


def nearest(name: str, candidates: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The candidate that `name` was most likely meant to be."""
    from difflib import get_close_matches

    spellings = {_folded(candidate): candidate for candidate in sorted(candidates, reverse=True)}
    matches = get_close_matches(_folded(name), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def did_you_mean(name: str, candidates: Iterable[str]) -> str:
    """A suffix for an error message, empty if nothing is close."""
    match = nearest(name, candidates)
    return f"; did you mean {match!r}?" if match else ""


def _folded(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
