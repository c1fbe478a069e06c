"""Bytes to text to a syntax tree."""

import ast
import re
import sys
import warnings
from tokenize import detect_encoding

from smellscan.facts.limits import LimitError, check_size, is_safe_for_libcst
from smellscan.facts.respelling import may_need_respelling, parse_respelt

# What must appear in a file that a later Python accepts and this one does not.
_NEWER_STATEMENT = (
    r"\b(?:def|class)[\s\\]+\w+[\s\\]*\[|\btype[ \t]+\w+[ \t]*[\[=]|\bexcept\b[^:\n]*,"
    r"""|\b(?i:r?t|tr)["']"""
)
_F_STRING = r"""\b(?i:r?f|fr)["']"""
_UTF_16_MARKS = (b"\xff\xfe", b"\xfe\xff")


def decode(data: bytes) -> str:
    """A file's text, with `\\n` line ends. Raises SyntaxError if it cannot be decoded."""
    if data.startswith(_UTF_16_MARKS):
        raise SyntaxError("the file is saved as UTF-16, which Python cannot read; use UTF-8")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        return data.decode(_declared_encoding(data))
    except UnicodeDecodeError as error:
        before = error.object[: error.start].decode("utf-8", "replace")
        message = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding}"
        raise _error_after(before, message) from None
    except (ValueError, LookupError) as error:
        raise SyntaxError(str(error).partition(";")[0]) from None


def source_lines(data: bytes) -> list[str]:
    """A file's lines as Python and editors count them, even if Python cannot decode it."""
    try:
        return decode(data).split("\n")
    except SyntaxError:
        text = data.decode("utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig", "replace")
        return re.split(r"\r\n?|\n", text)


def parse(text: str) -> ast.Module:
    """The syntax tree, even of syntax newer than the running Python.

    Raises SyntaxError, or RecursionError for a text that is past a limit.
    """
    check_size(text)
    if "\0" in text:
        raise _error_after(text.partition("\0")[0], "source code cannot contain null bytes")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except SyntaxError:
            if sys.version_info >= (3, 15):
                raise
            return parse_respelt(text, _parse_up_to_3_14)[0]
        except UnicodeError:
            raise SyntaxError("source code cannot contain lone surrogates") from None


def in_older_syntax(text: str) -> str:
    """A text of the same layout, with stand-ins for the syntax of 3.15. Raises as `parse` does."""
    with warnings.catch_warnings(action="ignore"):
        return parse_respelt(text, _parse_up_to_3_14)[1] if may_need_respelling(text) else text


def _parse_up_to_3_14(text: str) -> ast.Module:
    try:
        return ast.parse(text)
    except SyntaxError as error:
        if sys.version_info >= (3, 14) or not _may_be_newer(text, error):
            raise
        return _parse_newer(text, error)


def _declared_encoding(data: bytes) -> str:
    """The lines that declare an encoding may themselves be written in it."""
    mark = data[:3] if data.startswith(b"\xef\xbb\xbf") else b""
    lines = [line.decode("ascii", "ignore").encode() + b"\n" for line in data.split(b"\n", 2)[:2]]
    return detect_encoding(iter([mark + lines[0], *lines[1:]]).__next__)[0]


def _error_after(before: str, message: str) -> SyntaxError:
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return SyntaxError(message, (None, line, column, None))


def _may_be_newer(text: str, error: SyntaxError) -> bool:
    """Spares most broken files the cost of importing libcst."""
    if isinstance(error, IndentationError):
        return False
    return re.search(f"{_NEWER_STATEMENT}|{_F_STRING}", text) is not None


def _parse_newer(text: str, error: SyntaxError) -> ast.Module:
    if not is_safe_for_libcst(text):
        raise LimitError("it is nested too deeply")
    from smellscan.facts.lowering import parse_lowered

    try:
        return parse_lowered(text)
    except SyntaxError as later:
        # Where `ast` stopped at valid new syntax, the real mistake is further on.
        line = error.lineno or 1
        stopped_at = "".join(text.split("\n")[line - 1 : line])
        is_newer = re.search(_NEWER_STATEMENT, stopped_at) or error.msg.startswith("f-string")
        raise (later if is_newer and (later.lineno or 0) > line + 1 else error) from None
