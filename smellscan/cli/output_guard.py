"""Keeps a report from replacing a file that a scan reads."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from smellscan.core.errors import UsageError
from smellscan.core.patterns import regex

_INPUT_NAME = regex(
    r"(?i).*(?:\.(?:py|pyi|pyw|ipynb|toml|cfg|ini|lock)"
    r"|/(?:\.pre-commit-config\.yaml|\.smellscan-baseline\.json|\.env|\.git\w*"
    r"|\.git/(?:config|HEAD|index)|\.(?:claude|codex|gemini|cursor)/(?:settings|hooks)[\w.]*))"
)
_INPUT_START = regex(r'#!|\{"version": \d+, "findings": \[')  # a script; a baseline of any name


def check_output(output: Path, root: Path, inputs: Iterable[str | Path | None] = ()) -> None:
    """Raise UsageError if `output` is such a file, by any link, or one of `inputs`."""
    if not os.path.isfile(output):
        return
    from smellscan.environment.declared import is_dependency_file

    names = [output.absolute(), output.resolve()]
    if output.stat().st_nlink > 1:
        from smellscan.engine.sources.listing import list_files

        names += [root / path for path in list_files(root).files if _is_same(root / path, output)]
    start = b""
    with suppress(OSError), output.open("rb") as file:
        start = file.read(64)
    if (
        any(_INPUT_NAME.fullmatch(at) or is_dependency_file(at) for at in map(Path.as_posix, names))
        or any(path and _is_same(path, output) for path in inputs)
        or _INPUT_START.match(start.decode("latin-1"))
    ):
        raise UsageError(
            f"--output would overwrite {output}, a source, settings, manifest or baseline file"
        )


def _is_same(path: str | Path, output: Path) -> bool:
    return os.path.exists(path) and output.samefile(path)
