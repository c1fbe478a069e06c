"""A change to a file as a unified diff that `git apply` takes."""

import difflib
import io
import os
import re

from smellscan.core.snapshot import NOTEBOOK_SUFFIX
from smellscan.facts.notebooks.document import Notebook
from smellscan.facts.notebooks.source_map import SourceMap
from smellscan.fixes.text import CannotFix

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def unified_diff(path: str, before: bytes, after: bytes) -> bytes:
    """In the file's own encoding. Raises CannotFix rather than quote a notebook's outputs."""
    if not path.endswith(NOTEBOOK_SUFFIX):
        return _diff(path, before, after, context=3)
    diff = _diff(path, before, after, context=1)  # with less, `git apply` refuses it
    outputs = SourceMap(Notebook(before)).output_lines()
    for start, length in re.findall(rb"(?m)^@@ -(\d+),?(\d*)", diff):
        if not outputs.isdisjoint(range(int(start), int(start) + int(length or 1))):
            raise CannotFix("the lines that would show its fixes hold outputs too")
    return diff


def _diff(path: str, before: bytes, after: bytes, context: int) -> bytes:
    """As for git, only a line feed ends a line."""
    old, new = _quoted("a/" + path), _quoted("b/" + path)
    sides = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    lines = difflib.diff_bytes(difflib.unified_diff, *sides, old, new, n=context)
    body = b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)
    return b"diff --git %s %s\n%s" % (old, new, body)


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb"[^\w ./-]", lambda byte: b"\\%03o" % ord(byte[0]), name)
    return b'"%s"' % escaped if escaped != name or b" " in name else name
