"""Finds credentials in text, and masks them without moving a column."""

import re
from collections.abc import Iterable, Iterator

from smellscan.core.patterns import regex

_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd)|secret|token|credentials?|authorization"
    r"|(?:api|secret|private|access|account|signing|encryption|auth|license)[_-]?key)s?\d*"
)
# From a name to the quote that opens its value.
_GIVEN = (
    r"""(?:(?:["']?\]?(?:: ?[\w.\[\]| ]{1,40}?)?[ \t]*[=!:]?=|["'][ \t]*:)\s*"""
    r"""(?:(?:Secret\w*)?\(\s*)?|["']\)[ \t]+or[ \t]+)"""
)
_LOOKUP = r"""(?:get|env|setdefault|config|header)\(\s*["'][\w.-]{0,60}?"""
_LITERAL = (
    r"""[bru]{0,2}(?P<quote>\"{3}|'{3}|["'])"""
    r"""(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\\\n]|(?<!["'`])\n(?=(?s:.{0,4000}?)(?:\"{3}|'{3}))"""
    r"""|(?<=\"{3}|'{3})\n)){4,}?)(?:(?P=quote)|\.\.\.`)"""
)
_PATTERNS = [
    # The prefix stays, since it tells the owner which credential to replace.
    regex(
        r"(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|[sr]k_(?:live|test)_|whsec_|xox[abeprs]-"
        r"|xapp-|sk-|AIza|GOCSPX-|ya29\.|hf_|npm_|pypi-|gsk_|xai-|dop_v1_|shpat_|SG\.|eyJ)"
        r"(?=[\w.-]*[0-9A-Z])(?P<secret>[\w.-]{16,}|[\w-]{4,}(?=\.\.\.`))"
    ),
    regex(r"\b(?:AKIA|ASIA)(?P<secret>[A-Z0-9]{16})\b"),
    regex(r"\b(?:Bearer|Basic) (?=[\w.~+/-]*[0-9=])(?P<secret>[\w.~+/=-]{12,})"),
    regex(r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<secret>[\w/-]+)"),
    regex(r"://[^\s:/@'\"]*:(?!\{\w*\}@|%s@)(?P<secret>[^\s/'\"]+(?=@)|[^\s/'\"]+(?=\.\.\.`))"),
    regex(
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"""(?P<secret>(?:(?!-----END)[\w+/=\\\s"':,.-]){16,})"""
    ),
    regex(rf"(?i)[?&;][\w-]{{0,30}}?{_NAME}=(?P<secret>[^\s&;'\"`{{%]{{4,}})"),
    regex(rf"(?i){_NAME}{_GIVEN}{_LITERAL}"),
    regex(rf"""(?i){_LOOKUP}{_NAME}["']\s*,\s*(?:default\s*=\s*)?{_LITERAL}"""),
    # Most keys are no secret, so here the value must also look drawn at random.
    regex(rf"""(?i)key{_GIVEN}b?["'](?=[\w+/=-]*\d)(?P<secret>[\w+/=-]{{20,}})["']"""),
]
_LONG_ENOUGH_ALONE = 12  # a shorter value may be a plain word, and is masked only in quotes


def secrets_in(text: str) -> Iterator[str]:
    """Each credential, line by line."""
    for start, end in _spans(text):
        yield from (line.strip() for line in text[start:end].splitlines() if line.strip())


def masked(text: str, known: Iterable[str] = ()) -> str:
    """Text of the same shape. `known` secrets go too, also where a quotation cuts them short."""
    spans = list(_spans(text))
    for secret in known:
        start = text.find(secret[:4])
        while start >= 0:
            end = start + 1
            while end < len(text) and secret.startswith(text[start : end + 1]):
                end += 1
            is_whole = end - start == len(secret) or text.startswith("...", end)
            is_quoted = text[start - 1 : start] in ("'", '"', "`") and not text[end:][:1].isalnum()
            if is_whole and (is_quoted or end - start >= _LONG_ENOUGH_ALONE):
                spans.append((start, end))
            start = text.find(secret[:4], end)
    for start, end in spans:
        text = text[:start] + re.sub(r"[^\n]", "*", text[start:end]) + text[end:]
    return text


def _spans(text: str) -> Iterator[tuple[int, int]]:
    return (match.span("secret") for pattern in _PATTERNS for match in pattern.finditer(text))
