"""Takes the bodies out of a library's functions, so that it is quicker to parse.

A hollow body has the range of the real one, and assigns every attribute that the real one may.
Text that these patterns misread does not parse, and the caller then parses the original.
"""

import re

_STRING = "|".join(
    rf"{quote * 3}(?:[^{quote}\\]++|\\.|{quote}(?!{quote * 2}))*+{quote * 3}"
    rf"|{quote}(?:[^{quote}\\\n]++|\\.)*+{quote}"
    for quote in "\"'"
)
_COMMENT = r"#[^\n]*+"


def _bracketed(depth: int) -> str:
    inner = f"|{_bracketed(depth - 1)}" if depth else ""
    return rf"""[(\[{{](?:[^()\[\]{{}}"'#]++|{_STRING}|{_COMMENT}{inner})*+[)\]}}]"""


_HEADER = rf"""(?:async )?def (?:[^()\[\]{{}}"'#:\n]++|{_bracketed(3)}|{_STRING})++:"""
_BLANKS = rf"(?:[ \t]*+(?:{_COMMENT})?\n)++"
_CODE = rf"""(?:[^\n"'#\\]++|{_STRING}|\\\n)++"""
_FUNCTION_OR_TEXT = re.compile(
    rf"\n(?P<indent>[ \t]*+){_HEADER}{_BLANKS}(?P=indent)[ \t]++"
    rf"(?P<body>(?:[rR]?(?:{_STRING})(?=\n))?(?P<code>(?:{_CODE})?"
    rf"(?:{_BLANKS}(?P=indent)[ \t]++{_CODE})*+))"
    rf"|{_STRING}|{_COMMENT}",
    re.DOTALL,
)
_STORED = re.compile(r"\.(\w++)[ \t]*+(?:(?:[-+*/%&|^@]|//|\*\*|<<|>>)?=(?!=)|: *+[^\s#])")
# Rarer ways to assign, for which a body is left in. Apart, each is a quick search for a literal.
_LEFT_IN = [
    re.compile(pattern).search
    for pattern in (
        r"global ",
        r" as [\w(\[, ]*+\.[\w.]++ ?[:,)\]]",
        r"for (?:(?! in )[\w()\[\],\s*])*+\.\w[\w.*()\[\],\s]* in\b",
        r"\.\w++[)\]]*+ ?,(?:[\w.*()\[\]'\", ]* =|[\w., ]*+=[^\n()]*+(?:\(|(?<!,)\n))",
        r"\) ?=(?!=)",
        r"\](?<=\s\]) ?=(?!=)",
    )
]


def hollowed(text: str) -> str:
    """A module's text, with most function bodies replaced."""
    return _FUNCTION_OR_TEXT.sub(_replacement, text)


def _replacement(match: re.Match[str]) -> str:
    body, code = match["body"], match["code"]
    if not body or any(search(code) for search in _LEFT_IN):
        return match[0]
    body = body.rstrip(" \t")
    breaks = body.count("\n")
    if not breaks:
        return match[0]
    stores = "".join([f"_.{name}=" for name in _STORED.findall(code) if name.isidentifier()])
    width = len(body[body.rindex("\n") + 1 :].encode(errors="replace"))
    header = match.string[match.start() : match.start("body")]
    return header + stores + "(" + "\n" * breaks + ")".rjust(width)
