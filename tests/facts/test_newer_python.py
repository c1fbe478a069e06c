"""Whichever Python smellscan runs on, it scans a project and an environment of Python 3.15."""

import ast
import json
import subprocess

import pytest
from hosts import require
from support import run_smellscan, scan_project, write_project

from smellscan.facts.extract import extract
from smellscan.facts.source import parse

INSTALLED = """
    lazy from collections import deque
    class Box[T = int]:
        def get(self, key: Later) -> T:
            try:
                return t"{key}"
            except KeyError, ValueError:
                raise PythonFinalizationError
    class Later: ...
"""
MAIN = """
    import ast, uuid, compression.zstd, kit
    from string.templatelib import Template
    type Pair[T] = tuple[T, T]
    def show[T](value: Later, width: T) -> Template:
        return t"{value!r:>{width}} {uuid.uuid7()}"
    class Later: ...
    import cgi
    ast.Num
    compression.zstd.compres(b"")
    kit.Box().got(1)
    import math.integer, profiling.tracing, sre_parse
    frozendict(a=sentinel("A"), b=ImportCycleError, c=math.integer.gcd(1, 2)).pop("a")
"""
# Text that only looks like the new syntax is mixed in.
SYNTAX = [
    "lazy import a.b as c, d\nlazy from . import e\nlazy  from a.b import (f,\n  g)",
    "é = 1; lazy import a\nif é: lazy import b\nelse:\n  lazy \\\n import c",
    "with a:\n  lazy import b\nlazy = lazy.x\nfrom lazy import lazy\nraise lazy from e",
    "lazy import a\n'''\nlazy import b\n[*c for c in d]'''  # {**e for e in f}",
    "'é', [*a for a in b], {*a for a in b if a}, (*a for a in b), f(*a for a in b)",
    "{**a for a in b}, {**a or {} for a in b}, {**a if c else d for a in b}, {**a, 1: 2}",
    "[  # all\n  *(a or c)  # (\n  for a in b\n], [*a, *b], f(*[c for c in d]), f(*a)",
    "[*[*a for a in b] for b in c], [*f(', ]', a) for a in b], (*a or c for a in b)",
    "async def f():\n  return [*a async for a in b], {**await a async for a in b}",
    "match a:\n  case +1 | [-1, +2.5] | {+1: _} | C(d=+1+2j): e = (+1, a + 1)",
    "lazy import a\ndef f():\n  global b\n  return [*c for c in a], {**c for c in a}",
    "def f():\n  lazy import a",
    "class C:\n  lazy from a import b",
    "try:\n  pass\nfinally:\n  if a:\n    lazy import b",
    "def f():\n  try:\n    pass\n  except E:\n    lazy from a import b",
    "try:\n  def f():\n    lazy import a\nexcept E:\n  pass",
    "lazy from a import *",
    "lazy from __future__ import annotations",
    "lazy import a\nb = = 1",
    "[*a for a in b]\nreturn {**a for a in b}",
]
REFUSED = ["[*a or c for a in b]", "{*not a for a in b}", "[**a for a in b]", "a = lazy import b"]
# Each node's kind, range and plain fields, which is what `ast` gives alike in every version.
DESCRIBE = """
import ast
def describe(tree):
    names = "lineno", "col_offset", "end_lineno", "end_col_offset", "id", "name", "module"
    return [
        [type(node).__name__, *(getattr(node, name, None) for name in names)]
        + [bool(getattr(node, "is_lazy", 0)), repr(getattr(node, "value", 0))[:1].strip("<")]
        * isinstance(node, (ast.Import, ast.ImportFrom, ast.Constant))
        for node in ast.walk(tree)
    ]
"""
ORACLE = """
import json, sys
def answer(text):
    try:
        compile(text, "", "exec")
    except SyntaxError as error:
        return {"problem": [error.msg, error.lineno, error.offset - 1]}
    return {"nodes": describe(ast.parse(text))}
json.dump([answer(text) for text in json.load(sys.stdin)], sys.stdout)
"""
UNPACKING = """
    lazy from f import g
    class Row: ...
    def flatten(rows: list[list[str]], tables: list[dict[str, Row]]):
        for word in [*row for row in rows]:
            word.append(1)
        for word in (*row for row in rows):
            word.upper().extend(1)
        for row in {**table for table in tables}.values():
            row.save()
        return {*row for row in rows}.pop().lower()
"""
LAZY = """
    from contextlib import suppress
    lazy import probed_for
    lazy import winreg_extras
    lazy from _typeshed import StrPath
    with suppress(ImportError):
        lazy import json.written
    __lazy_modules__ = ["json.listed", "json.tried"]
    with suppress(ImportError):
        import json.listed
    try:
        import json.tried
    except ImportError:
        pass
    def run(path: StrPath):
        import sys
        if sys.platform == "win32":
            winreg_extras.open(path)
        try:
            return probed_for.load(path), json
        except KeyError:
            return None
    def is_there():
        try:
            return bool(probed_for)
        except ImportError:
            return False
"""


@pytest.fixture
def project(tmp_path):
    command = [require("python3.15"), "-m", "venv", "--without-pip", tmp_path / ".venv"]
    subprocess.run(command, check=True)
    return tmp_path


def test_syntax_is_read_as_the_real_interpreter_reads_it():
    command = [require("python3.15"), "-c", DESCRIBE + ORACLE]
    feed = json.dumps(SYNTAX + REFUSED)
    done = subprocess.run(command, input=feed, capture_output=True, text=True, check=True)
    exec(DESCRIBE, helpers := {"ast": ast})
    for text, answer in zip(SYNTAX + REFUSED, json.loads(done.stdout), strict=True):
        facts, _ = extract(text.encode())
        problem = facts.problem or facts.refusal
        assert bool(problem) == ("problem" in answer), text
        if not problem:
            assert helpers["describe"](parse(text)) == answer["nodes"], text
        elif text in SYNTAX:
            assert [problem.message, problem.line, problem.col] == answer["problem"], text


def test_what_is_unpacked_has_its_type_and_place(project):
    write_project(project, {"main.py": UNPACKING})
    done = run_smellscan("--format", "concise", "--select", "api", cwd=project)
    assert [line.split(": ")[:2] for line in done.stdout.splitlines()] == [
        ["main.py:1:11", "error[unknown-module]"],
        ["main.py:5:14", "error[unknown-member]"],
        ["main.py:7:22", "error[unknown-member]"],
        ["main.py:9:13", "error[unknown-member]"],
    ]


def test_a_lazy_import_is_guarded_where_it_is_read_not_where_it_stands(project):
    write_project(project, {"main.py": LAZY})
    done = run_smellscan("--format", "concise", "--select", "api", cwd=project)
    assert [line.partition(": error[unknown-module]")[0] for line in done.stdout.splitlines()] == [
        "main.py:6:17",
        "main.py:9:12",
    ]


def test_fixes_leave_the_new_syntax_as_it_is(project):
    use = "print([*json.dumps(a) for a in 'b'], {**os.environ or {} for _ in math.tau.hex()})\n"
    write_project(project, {"main.py": "lazy import json, os\n" + use.replace("dumps", "dumpss")})
    run_smellscan("--unsafe-fixes", cwd=project)
    assert (project / "main.py").read_text() == "lazy import json, os\nimport math\n" + use


def test_the_builtins_of_a_required_python_exist_in_any_environment(tmp_path):
    manifest = '[project]\nname = "p"\nrequires-python = ">=3.15"\n'
    code = "print(frozendict(), sentinel, frozenlist)\n"
    write_project(tmp_path, {"pyproject.toml": manifest, "main.py": code})
    findings = scan_project(tmp_path, ["undefined-name"]).findings
    assert [finding.subject for finding in findings] == ["frozenlist"]


def test_a_project_and_an_environment_of_3_15(project):
    (packages,) = project.glob(".venv/?ib/**/site-packages")
    write_project(packages, {"kit.py": INSTALLED})
    write_project(project, {"main.py": MAIN})
    done = run_smellscan("--format", "concise", cwd=project)
    assert done.stdout.splitlines() == [
        "main.py:7:8: error[unknown-module]: Python 3.15 has no module `cgi`",
        "main.py:8:5: error[unknown-member]: Python 3.15 has no `ast.Num`",
        "main.py:9:18: error[unknown-member]: Python 3.15 has no `compression.zstd.compres`",
        "main.py:10:11: error[unknown-member]: kit has no `Box.got`",
        "main.py:11:41: error[unknown-module]: Python 3.15 has no module `sre_parse`",
        "main.py:12:75: error[unknown-member]: `frozendict` has no `pop`",
    ]
