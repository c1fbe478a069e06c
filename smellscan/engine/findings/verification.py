"""`--verify`: runs each finding's reproduction in the target interpreter."""

import ast
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from smellscan.core.finding import Finding
from smellscan.engine.findings import reproduction
from smellscan.environment.model import Environment

TIME_LIMIT_SECONDS = 30

_ACTS_ON_IMPORT = frozenset({"__main__", "antigravity"})
_FAILED, _PASSED = "failed", "passed"
_VERDICTS = {
    reproduction.FAILED: _FAILED,
    reproduction.PASSED: _PASSED,
    reproduction.NEEDS_PROJECT: "it would import the project's own code",
}


def verify(
    findings: Sequence[Finding], environment: Environment, root: Path, jobs: int
) -> tuple[list[Finding], list[str]]:
    """The findings that stand, and a notice for each that was dropped or could not be settled."""
    lines = sorted({finding.reproduce for finding in findings if finding.reproduce})
    pool = ThreadPoolExecutor(jobs)
    try:
        verdicts = dict(zip(lines, pool.map(partial(_run, environment, root), lines), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)
    kept, notices = [], []
    for finding in findings:
        verdict = verdicts.get(finding.reproduce)
        about = f"{finding.location}: {finding.rule}"
        if verdict == _PASSED:
            notices.append(f"{about} dropped: `{finding.reproduce}` ran without an error")
            continue
        if verdict not in (None, _FAILED):
            notices.append(f"{about} not confirmed: {verdict}")
        kept.append(replace(finding, confirmed=verdict == _FAILED))
    return kept, notices


def is_inert(line: str) -> bool:
    """Whether source is only imports, attribute reads and `inspect.signature(...).bind(...)`."""
    try:
        statements = ast.parse(line).body
    except (SyntaxError, ValueError, RecursionError):
        return False
    return bool(statements) and all(map(_is_inert_statement, statements))


def _is_inert_statement(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import(names=names):
            modules, renames_inspect = [one.name for one in names], False
        case ast.ImportFrom(module=str(module), names=names, level=0):
            modules = [f"{module}.{one.name}" for one in names]
            renames_inspect = any(one.name in ("inspect", "*") for one in names)
        case ast.Expr(value=value):
            return _is_reference(value) or _is_binding(value)
        case _:
            return False
    if renames_inspect or any(one.asname == "inspect" for one in names):
        return False
    return all(_ACTS_ON_IMPORT.isdisjoint(module.split(".")) for module in modules)


def _is_reference(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)


def _is_binding(node: ast.expr) -> bool:
    match node:
        case ast.Call(
            func=ast.Attribute(
                value=ast.Call(func=signature, args=[callee], keywords=[]),
                attr="bind" | "bind_partial",
            )
        ):
            arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
            is_signature = ast.unparse(signature) == "inspect.signature"
            return is_signature and _is_reference(callee) and all(map(_is_plain, arguments))
    return False


def _is_plain(node: ast.expr) -> bool:
    try:
        ast.literal_eval(node)
    except (ValueError, TypeError):
        return _is_reference(node)
    return True


def _run(environment: Environment, root: Path, line: str) -> str:
    """Each line gets a process of its own: one's imports could make another's attribute exist."""
    if not is_inert(line):
        return "its reproduction does more than import and look"
    if environment.interpreter is None:
        return "the environment has no interpreter"
    program = Path(reproduction.__file__).read_text(encoding="utf-8")
    command = [os.fspath(environment.interpreter), "-I", "-S", "-B", "-c", program, str(root), line]
    nothing = subprocess.DEVNULL
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as elsewhere:
            done = subprocess.run(
                command,
                cwd=elsewhere,
                stdin=nothing,
                stdout=nothing,
                stderr=nothing,
                timeout=TIME_LIMIT_SECONDS,
            )
    except subprocess.TimeoutExpired:
        return f"its reproduction took more than {TIME_LIMIT_SECONDS} seconds"
    except OSError as error:
        return f"{environment.interpreter} could not be run: {error.strerror}"
    return _VERDICTS.get(done.returncode, "its reproduction failed for another reason")
