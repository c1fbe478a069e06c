"""Asks astroid what an unannotated library function returns. It reads, and imports nothing."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import astroid
from astroid.builder import AstroidBuilder
from astroid.manager import AstroidManager

# A module's text and path, or None if it has no source.
ReadModule = Callable[[str], tuple[str, Path] | None]
UNINFERABLE = ""
_MAX_MODULES = 40


def infer_result(read_module: ReadModule, module: str, qualname: str) -> list[str]:
    """The full name of the class of each possible result, sorted; UNINFERABLE for any other.

    `qualname` is "function" or "Class.method".
    """
    expression = "library." + qualname.replace(".", "().") + "()"
    with _reading_only(read_module), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            node = astroid.extract_node(f"import {module} as library\n{expression}")
            return sorted({_class_name(result) for result in node.infer()})
        except Exception:  # astroid raises many kinds on code that it cannot follow
            return [UNINFERABLE]


def _class_name(result: Any) -> str:
    is_instance = isinstance(result, astroid.Instance) and result is not astroid.Uninferable
    return str(result.pytype()) if is_instance else UNINFERABLE


@contextmanager
def _reading_only(read_module: ReadModule) -> Iterator[None]:
    """Replace astroid's search of our own `sys.path`, which also imports compiled modules.

    Each question starts from nothing, so that its answer does not depend on earlier ones.
    """

    def from_name(manager: Any, name: str | None, *_: object, **__: object) -> Any:
        known = manager.astroid_cache
        if name not in known:
            source = read_module(name) if name and len(known) < _MAX_MODULES else None
            if source is None:
                raise astroid.AstroidImportError(f"{name} cannot be read", modname=name)
            AstroidBuilder(manager).string_build(source[0], name, str(source[1]))
        return known[name]

    original = AstroidManager.ast_from_module_name
    AstroidManager.ast_from_module_name = from_name
    try:
        astroid.MANAGER.clear_cache()
        yield
    finally:
        AstroidManager.ast_from_module_name = original
        known = astroid.MANAGER.astroid_cache
        for name in known.keys() - {"builtins"}:  # building that anew takes as long as a question
            del known[name]
