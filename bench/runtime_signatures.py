"""Prints, as JSON, calls that one package's signatures accept. Runs in the target interpreter.

Nothing is called: each is `[path, positional count, keywords]`, checked with `Signature.bind`.
"""

import contextlib
import inspect
import io
import json
import runpy
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ClassMethodDescriptorType
from typing import Any

Call = tuple[str, int, list[str]]


def main(package: str) -> None:
    """Print the calls of every public function, class and method."""
    warnings.simplefilter("ignore")
    imported = runpy.run_path(str(Path(__file__).with_name("runtime_names.py")))["_imported"]
    calls: list[Call] = []
    seen: dict[int, object] = {}
    with contextlib.redirect_stdout(io.StringIO()):
        for module_name, module in imported(package):
            for name, value in sorted(vars(module).items()):
                if name[0] != "_" and id(value) not in seen and callable(value):
                    seen[id(value)] = value
                    calls += _calls_of(f"{module_name}:{name}", value)
    json.dump(calls, sys.stdout)


def _calls_of(path: str, value: Any) -> Iterator[Call]:
    yield from _accepted(path, value, 0)
    for name, member in sorted(vars(value).items()) if issubclass(type(value), type) else ():
        if name[0] != "_" and (inspect.isfunction(member) or inspect.ismethoddescriptor(member)):
            with contextlib.suppress(Exception):
                is_bound = isinstance(
                    member, (staticmethod, classmethod, ClassMethodDescriptorType)
                )
                yield from _accepted(f"{path}:{name}", getattr(value, name), int(not is_bound))


def _accepted(path: str, function: Any, implicit: int) -> Iterator[Call]:
    """The fewest arguments, the most by position, and the most by keyword."""
    try:
        signature = inspect.signature(function)
    except Exception:
        return
    own = list(signature.parameters.values())[implicit:]
    if any(
        one.kind is one.VAR_POSITIONAL
        for one in list(signature.parameters.values())[: implicit + 1]
    ):
        return  # such a signature often hides the real one
    positional = [one for one in own if one.kind <= one.POSITIONAL_OR_KEYWORD]
    by_name = [one for one in own if one.kind is one.KEYWORD_ONLY]
    unnamed = sum(one.kind is one.POSITIONAL_ONLY for one in own)
    required = [one.name for one in by_name if one.default is one.empty]
    for count, keywords in (
        (sum(one.default is one.empty for one in positional), required),
        (len(positional), required),
        (unnamed, [one.name for one in (*positional[unnamed:], *by_name)]),
    ):
        with contextlib.suppress(TypeError):
            signature.bind(*[None] * (count + implicit), **dict.fromkeys(keywords))
            yield path, count, keywords


if __name__ == "__main__":
    main(sys.argv[1])
