"""A change to a file as a unified diff that `git apply` takes."""

import difflib
import io
import os
import re

_NO_NEWLINE = b"\n\\ No newline at end of file\n"


def unified_diff(path: str, before: bytes, after: bytes) -> bytes:
    """In the file's own encoding. As for git, only a line feed ends a line."""
    old, new = _quoted("a/" + path), _quoted("b/" + path)
    sides = io.BytesIO(before).readlines(), io.BytesIO(after).readlines()
    lines = difflib.diff_bytes(difflib.unified_diff, *sides, old, new)
    body = b"".join(line if line.endswith(b"\n") else line + _NO_NEWLINE for line in lines)
    return b"diff --git %s %s\n%s" % (old, new, body)


def _quoted(path: str) -> bytes:
    name = os.fsencode(path)
    escaped = re.sub(rb"[^\w ./-]", lambda byte: b"\\%03o" % ord(byte[0]), name)
    return b'"%s"' % escaped if escaped != name or b" " in name else name
