"""The words of identifiers, and phrases in prose."""

import re
from functools import cache, lru_cache

from smellscan.core.knowledge import Regex
from smellscan.core.patterns import regex

Words = frozenset[str]  # in lower case
Phrases = tuple[Regex, ...]  # any of which may match, in either case

_WORD = regex(r"[KMGT]iB|[A-Z]+\d*(?![a-z])|[A-Z]?[a-z]+\d*|\d+[a-z]*")
_IDENTIFIER = regex(r"\w+", re.ASCII)


@lru_cache(maxsize=1 << 14)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name in any style, of a path or of a URL, in lower case: `s3`, `url`."""
    return tuple(word.lower() for word in _WORD.findall(name))


def first_word(name: str) -> str:
    """The verb of a function's name; empty if it has no word."""
    return "".join(words_of(name)[:1])


def has_word(name: str, words: Words) -> bool:
    """Whether a name holds one of some words, perhaps numbered, as `row2` holds `row`."""
    return any(word in words or word.rstrip("0123456789") in words for word in words_of(name))


def as_prose(text: str) -> str:
    """Text with each identifier written as its words, so that phrases can match in names."""
    return _IDENTIFIER.sub(lambda name: " ".join(words_of(name[0])), text)


def says(text: str, phrases: Phrases) -> bool:
    """Whether one of some phrases is in a text."""
    return bool(text) and _pattern(phrases).search(text) is not None


@cache
def _pattern(phrases: Phrases) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)
