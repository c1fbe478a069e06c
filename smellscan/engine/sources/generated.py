"""Recognises files that a tool writes or fills in, where a finding could not be mended."""

import re
from collections.abc import Sequence
from itertools import takewhile

_NAMES = ("_pb2.py", "_pb2.pyi", "_pb2_grpc.py", "_pb2_grpc.pyi")
_PLACEHOLDER = re.compile(r"\{\{.*\}\}|\{%.*%\}")  # in the path of a project template
_HANDS_OFF = re.compile(r"(do not|don't|never) (edit|modify|change)|will be (lost|overwritten)")
_CLAIM = re.compile(
    r"^\W*(this (file|code|module) (is|was|has been) |file |code )?"
    r"(auto-?generated\W*$|(auto-?|automatically )?generated (automatically )?(by|from) )",
    re.MULTILINE,
)
# What a coding agent signs is maintained by hand afterwards, and is what smellscan is for.
_AGENTS = re.compile(r"\b(ai|llm|agent|claude|(chat)?gpt|copilot|codex|cursor|gemini)\b")


def is_generated(path: str, lines: Sequence[str], docstring: str) -> bool:
    """Judged by the file's name, its leading comments and the start of its docstring."""
    if path.endswith(_NAMES) or _PLACEHOLDER.search(path):
        return True
    leading = takewhile(lambda line: not line.strip() or line.startswith("#"), lines[:40])
    comments = "\n".join(leading).lower()
    header = f"{comments}\n{docstring[:300].lower()}"
    if "generated" not in header:
        return False
    if "@generated" in comments or _HANDS_OFF.search(header):
        return True
    return bool(_CLAIM.search(comments)) and not _AGENTS.search(comments)
