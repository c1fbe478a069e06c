"""Keeps text from scanned code from acting on a terminal or a CI runner."""

import re

# Controls, bidirectional marks and overrides, line separators, and lone surrogates.
_ACTIVE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
)
# GitHub and Azure runners obey these anywhere in a line of the log.
_RUNNER_COMMAND = re.compile(r"(##(?:vso)?)\[", re.IGNORECASE)


def visible(text: str) -> str:
    """`text` on one line, with each character that would act written as its escape."""
    if text.isascii() and text.isprintable():
        return text
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


def inert(text: str) -> str:
    """`visible`, and safe anywhere in a line of a CI log, its start included."""
    text = visible(text)
    if "##" in text:
        text = _RUNNER_COMMAND.sub(r"\1\\[", text)
    return text.replace("::", ":\\:", 1) if text.lstrip().startswith("::") else text
