"""The parts of a docstring, in Google, NumPy or Sphinx style."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from smellscan.core.patterns import regex
from smellscan.program.store.scope import Scope

RESULT = "return"  # no parameter can have this name

_ENTRY = regex(
    r"^(?P<indent>[ \t]*)(?:(?P<bullet>[-*] [`*]*)|[:@]param (?:[^:\n]* )?)?(?P<name>:?\w+)[`*]*"
    r"(?: ?\(.*?\))?(?: ?:| ?--? |(?(bullet)|(?!)))(?P<text>.*(?:\n(?P=indent)[ \t]+\S.*)*)",
    re.MULTILINE,
)
_NUMPY_RETURNS = regex(r"^[ \t]*Returns\n[ \t]*-+\n((?:.+\n?)+)", re.MULTILINE)
_RESULT_HEADS = ("Returns", "Return", ":return", ":returns")
_SENTENCE_END = regex(r"(?<=\.)\s|\n\s*\n")
_RAISES = regex(r"\n\s*(?:Raises\b|:raises)")


class DocEntry(NamedTuple):
    """What a docstring says of one parameter or field, or of the `RESULT`."""

    name: str
    text: str
    quoted: str  # the same with its head, as it is written


def docstring_of(scope: Scope) -> str:
    """The docstring of a function or class; else empty."""
    return scope.definition.docstring if scope.definition else ""


def summary_of(scope: Scope) -> str:
    """The first line of a docstring."""
    return docstring_of(scope).strip().partition("\n")[0]


def sentences_of(scope: Scope) -> list[str]:
    """The sentences of a docstring, each on one line, up to its list of exceptions."""
    text = _RAISES.split(docstring_of(scope))[0]
    return [" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text)]


def entries_in(docstring: str) -> Iterator[DocEntry]:
    """Each entry. A section such as `Args:` is one too, and is followed by those in it."""
    for match in _ENTRY.finditer(docstring):
        name = RESULT if match["name"] in _RESULT_HEADS else match["name"]
        yield DocEntry(name, match["text"], match[0])
        if name[0].isupper():
            yield from entries_in(match["text"])
    for match in _NUMPY_RETURNS.finditer(docstring):
        yield DocEntry(RESULT, match[1], match[0])
