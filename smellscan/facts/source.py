"""Bytes to text to a syntax tree."""

import ast
import warnings
from importlib.util import decode_source


def decode(data: bytes) -> str:
    """A file's text, with `\\n` line ends. Raises SyntaxError if it cannot be decoded."""
    try:
        return decode_source(data)
    except (UnicodeError, LookupError) as error:
        raise SyntaxError(str(error)) from None


def source_lines(data: bytes) -> list[str]:
    """A file's lines as Python counts them, even if it cannot be decoded."""
    try:
        return decode(data).split("\n")
    except SyntaxError:
        return [line.decode("utf-8", "replace") for line in data.splitlines()]


def parse(text: str) -> ast.Module:
    """The syntax tree. Raises SyntaxError."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)
