"""The program that `--verify` gives to the target interpreter, which may be as old as 3.8.

Its arguments are the project's root and one reproduction. It answers with its exit code.
"""

from __future__ import annotations

import ast
import os
import site
import sys
from importlib import import_module
from typing import Any

FAILED = 71
PASSED = 72
NEEDS_PROJECT = 73
UNSETTLED = 74


class _ProjectCodeError(ImportError):
    pass


def _forbid_project_code(root: str, attempts: list[str]) -> None:
    """However an editable install offers the project's files, none of them may run."""
    own = os.path.join(os.path.realpath(root), "")
    # The interpreter and its packages may be kept inside the project.
    standard = os.path.join(os.path.realpath(os.path.dirname(os.__file__)), "")

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            file = getattr(arguments[0], "co_filename", "")
        else:
            file = arguments[1] if event == "import" else ""
        if file and os.path.isabs(file):
            path = os.path.realpath(file)
            is_installed = path.startswith(standard) or "site-packages" in path[len(own) :]
            if path.startswith(own) and not is_installed:
                attempts.append(path)
                raise _ProjectCodeError(path)

    sys.addaudithook(audit)


def _verdict(line: str) -> int:
    namespace: dict[str, Any] = {}
    for statement in ast.parse(line).body:
        try:
            exec(compile(ast.Module([statement], []), "<reproduce>", "exec"), namespace)
        except Exception as error:
            return FAILED if _is_about(statement, error) else UNSETTLED
    return PASSED


def _is_about(statement: ast.stmt, error: Exception) -> bool:
    """Whether an error is the statement's own, and not that of a library that fails to load."""
    if isinstance(statement, ast.Import):
        modules = [one.name for one in statement.names]
    elif isinstance(statement, ast.ImportFrom):
        modules = [statement.module or ""]
    else:
        return isinstance(error, (AttributeError, TypeError))
    if isinstance(error, ModuleNotFoundError):
        return any(f"{module}.".startswith(f"{error.name}.") for module in modules)
    try:
        for module in modules:
            import_module(module)
    except Exception:
        return False
    return isinstance(error, ImportError)


def _main(root: str, line: str) -> None:
    attempts: list[str] = []
    _forbid_project_code(root, attempts)
    site.main()  # only now, since `.pth` files and `sitecustomize` may lead into the project
    attempts.clear()
    verdict = _verdict(line)
    os._exit(NEEDS_PROJECT if attempts else verdict)


if __name__ == "__main__":
    _main(*sys.argv[1:])
