"""Finds credentials in text, and masks them without moving a column."""

import re
from collections.abc import Callable, Iterable, Iterator

from smellscan.core.patterns import regex

Spans = tuple[tuple[int, int], ...]
Finder = Callable[[str], Spans]  # `spans_in`, or a memory of it

_KINDS_OF_KEY = ("api", "private", "access", "account", "signing", "encryption", "license")
_NAME = (
    r"(?:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd)|secret|token|credentials?|authorization"
    rf"|(?:secret|auth|{'|'.join(_KINDS_OF_KEY)})[_-]?key)s?\d*"
    r"(?:_(?:base|prod(?:uction)?|live|staging|dev|test|old|new|v?\d+))?"
)
# A value without quotes of its own, which no placeholder fills and no expression computes.
_BARE = r"""(?P<secret>(?![$<-])[^\s&;,'"`{}%()\[\]\\]{4,200})(?![^\s&;'"`\\])"""
_RANDOM = r"(?=[\w.~+/%-]*[0-9=])(?P<secret>[\w.~+/%=-]{12,})"
# From a name to the quote that opens its value.
_GIVEN = (
    r"""(?:(?:["']?\]?(?:: ?[\w.\[\]| ]{1,40}?)?[ \t]*[=!:]?=|["'][ \t]*:)\s*"""
    r"""(?:(?:Secret\w*)?\(\s*)?|["']\)[ \t]+or[ \t]+)"""
)
_LITERAL = (
    r"""[bru]{0,2}(?P<quote>\"{3}|'{3}|["'])"""
    r"""(?P<secret>(?:(?!(?P=quote))(?:\\.|[^\\\n]|(?<!["'`])\n(?=(?s:.{0,4000}?)(?:\"{3}|'{3}))"""
    r"""|(?<=\"{3}|'{3})\n)){4,}?)(?:(?P=quote)|\.\.\.`)"""
)
_PORT = r"(?:\d{1,5}|\$?\{[^{}\s]*\}|%[sd]|\$[A-Z_]+)/"
_PREFIXES = (
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "sk_live_", "sk_test_"),
    *("rk_live_", "whsec_", "xoxb-", "xoxp-", "xoxa-", "xapp-", "sk-", "AIza", "GOCSPX-", "ya29."),
    *("hf_", "npm_", "pypi-", "gsk_", "xai-", "dop_v1_", "shpat_", "SG.", "eyJ"),
)
# Each pattern is tried only where one of its words starts, which is many times faster.
_PATTERNS = {
    # The prefix stays, since it tells the owner which credential to replace.
    tuple(map(str.lower, _PREFIXES)): regex(
        rf"(?<![A-Za-z0-9])(?:{'|'.join(map(re.escape, _PREFIXES))})"
        r"(?=[\w.-]{0,60}[0-9A-Z])(?P<secret>[\w.-]{16,}|[\w-]{4,}(?=\.\.\.`))"
    ),
    ("akia", "asia"): regex(r"\b(?:AKIA|ASIA)(?P<secret>[A-Z0-9]{16})\b"),
    ("bearer ", "basic ", "token ", "key: ", "token: "): regex(rf"\w+:? {_RANDOM}"),
    ("sig=", "signature=", "sessionid=", "session="): regex(rf"\w+={_RANDOM}"),
    ("/bot",): regex(r"/bot\d+:(?P<secret>[\w-]{30,})"),
    ("//",): regex(r"//(?=\w*\d)(?P<secret>\w{20,})@"),
    ("--",): regex(rf"""(?i)--[\w-]{{0,30}}?{_NAME}(?:=|["'],\s*["']){_BARE}"""),
    ("-u ", "--user "): regex(rf"(?<= )\S+ [\w.@-]+:{_BARE}"),
    ("password '", "identified by '"): regex(r"[A-Z ]+'(?P<secret>[^'\s{%]{4,})'"),
    # In a connection string or a command, where a name is not followed by a comma or a bracket.
    ("password=", "pwd="): regex(
        rf"\w+=(?![\w.]+\s*$)(?=[^\s'\"]{{0,200}}\d){_BARE}", re.MULTILINE
    ),
    ("auth=(", "auth(", "login("): regex(rf"(?i)\w+=?\([^,()\n]+,\s*{_LITERAL}"),
    ("slack.com/services/", "/api/webhooks/"): regex(r".+?s/(?P<secret>[\w/-]{20,})"),
    # A password may hold a slash, but in a web address what looks like a port and a path is one.
    ("://",): regex(
        rf"(?!(?:(?<=http)|(?<=https))://[^\s:/@]*:{_PORT})://[^\s:/@'\"\[]*:(?!\{{\w*\}}@|%s@)"
        r"(?P<secret>[^\s/'\"]+(?=@[\w-]+[.:])|[^\s'\"]+(?=@)"
        rf"|(?!{_PORT})[^\s'\"]+(?=\.\.\.`))"
    ),
    ("-----begin ",): regex(
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----"
        r"""(?P<secret>(?:(?!-----END)[\w+/=\\\s"':,.-]){16,})"""
    ),
    ("?", "&", ";"): regex(rf"(?i).[\w-]{{0,30}}?{_NAME}=(?P<secret>[^\s&;'\"`{{%]{{4,}})"),
    ("pass", "pwd", "secret", "token", "credential", "auth", *_KINDS_OF_KEY): regex(
        rf"(?i){_NAME}{_GIVEN}{_LITERAL}"
    ),
    ("pass", "secret", "token", "api"): regex(rf"""(?i){_NAME}\\": ?\\"{_BARE}"""),  # quoted JSON
    ("keys", "tokens", "secrets", "passwords"): regex(
        rf"""(?i)[a-z]+{_GIVEN}[\[{{(]?(?P<secret>(?:\s*["'](?=[\w-]*\d)[\w-]{{16,}}["'],?)+)"""
    ),
    ("get(", "env(", "setdefault(", "config(", "header("): regex(
        rf"""(?i)\w+\(\s*["'][\w.-]{{0,60}}?{_NAME}["']\s*,\s*(?:default\s*=\s*)?{_LITERAL}"""
    ),
    # Most keys are no secret, so here the value must also look drawn at random.
    ("key",): regex(rf"""(?i)key{_GIVEN}b?["'](?=[\w+/=-]*\d)(?P<secret>[\w+/=-]{{20,}})["']"""),
}
_LONG_ENOUGH_ALONE = 12  # a shorter value may be a plain word, and is masked only in quotes


def spans_in(text: str) -> Spans:
    """Where each credential starts and ends."""
    return tuple(_spans(text))


def secrets_in(text: str, find: Finder = spans_in) -> Iterator[str]:
    """Each credential, line by line."""
    for start, end in find(text):
        yield from (line.strip() for line in text[start:end].splitlines() if line.strip())


def masked(text: str, known: Iterable[str] = (), find: Finder = spans_in) -> str:
    """Text of the same shape. `known` secrets go too, also where a quotation cuts them short."""
    spans = list(find(text))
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
    lowered = text.encode("ascii", "replace").lower().decode()  # of the same length
    for words, pattern in _PATTERNS.items():
        for word in filter(lowered.__contains__, words):
            start = lowered.find(word)
            while start >= 0:
                match = pattern.match(text, start)
                if match:
                    yield match.span("secret")
                start = lowered.find(word, match.end() if match else start + 1)
