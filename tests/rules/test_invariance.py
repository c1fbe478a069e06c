"""Proofs never read spelling: renames, comments and unrelated files change no `api` finding."""

import ast
import io
import keyword
import random
import re
import sys
import tokenize
from functools import cache
from pathlib import Path

import pytest
import typeshed_client
from support import REPOSITORY, read_project, scan_project, write_project

CASES = [
    case
    for case in sorted((REPOSITORY / "fixtures" / "api").glob("*/*"))
    if case.suffix == ".py" or (case.is_dir() and case.name != "__pycache__")
]
# Each of these has passed for evidence of something.
MISLEADING_NAMES = (
    *("Base", "Baseball", "Mixin", "Abstract", "Mock", "fake", "version", "platform", "has_"),
    *("is_available", "skip", "exit", "fail", "abort", "warn", "patch", "raises", "require"),
)
MISLEADING_COMMENTS = (
    *("# type: ignore", "# noqa", "# pylint: disable=no-member", "# broken since May"),
    *("# optional; only on Python 2", "# setattr(self, name, value)", "# pragma: no cover"),
)
WORD = re.compile(r"[^\W\d]\w*")


@cache
def standard_words():
    stubs = Path(typeshed_client.__file__).parent.rglob("*.pyi")
    return {word for stub in stubs for word in WORD.findall(stub.read_text("utf-8"))}


def renamable(files):
    """The names that only the project gives a meaning to, and that it never builds from parts."""
    nodes = [node for path in python_paths(files) for node in ast.walk(ast.parse(files[path]))]
    own_modules = {word for path in files for word in WORD.findall(path)}
    bound, shared, imported, texts = set(), set(), set(), set()
    for node in nodes:
        match node:
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.AsyncFunctionDef(name=name) | ast.arg(arg=name):
                bound.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                bound.add(name)
            case ast.Constant(value=str(text)):
                texts.update(WORD.findall(text))
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=name):
                shared.add(name)
            case ast.ClassDef(body=body):
                shared.update(WORD.findall(" ".join(map(ast.unparse, body))))
            case ast.Import(names=aliases):
                imported.update(WORD.findall(" ".join(alias.name for alias in aliases)))
            case ast.ImportFrom(module=module, names=aliases, level=0):
                imported.update(WORD.findall(module))
                if module.partition(".")[0] not in own_modules:
                    imported.update(alias.name for alias in aliases)
    tops = {
        (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
        for node in nodes
        if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0)
    }
    if tops - own_modules - sys.stdlib_module_names:
        bound -= shared  # a library may call it, or have a member of that name
    other_files = b" ".join(files[path] for path in files.keys() - python_paths(files)).decode()
    fixed = standard_words() | own_modules | imported | set(WORD.findall(other_files))
    return sorted(
        name
        for name in bound - fixed - set(keyword.softkwlist)
        if not name.lower().startswith(("test", "pytest", "setup", "teardown"))
        and "__" not in name
        and not any(
            text != name and len(text) > 2 and (text in name or name in text) for text in texts
        )
    )


def python_paths(files):
    return [path for path in files if path.endswith((".py", ".pyi"))]


def renamed(files, _findings, rng):
    names = {
        name: f"{'_' * name.startswith('_')}{rng.choice(MISLEADING_NAMES)}Q{number}"
        for number, name in enumerate(renamable(files))
    }

    def rewrite(data):
        return WORD.sub(lambda word: names.get(word[0], word[0]), data.decode()).encode()

    return files | {path: rewrite(files[path]) for path in python_paths(files)}


def recommented(files, _findings, rng):
    def rewrite(data):
        if b"# /// script" in data:  # these comments are a manifest
            return data
        lines = data.decode().split("\n")
        for token in tokenize.generate_tokens(io.StringIO(data.decode()).readline):
            row, column = token.start
            if token.type == tokenize.COMMENT:
                lines[row - 1] = lines[row - 1][:column]
            elif token.type in (tokenize.NEWLINE, tokenize.NL):
                lines[row - 1] += "  " + rng.choice(MISLEADING_COMMENTS)
        return "\n".join(lines).encode()

    return files | {path: rewrite(files[path]) for path in python_paths(files)}


def with_unrelated_file(files, findings, rng):
    """It stores, defines and quotes every name that a finding mentions, for classes of its own."""
    quoted = " ".join(re.findall(r"`([^`]*)`", " ".join(found.message for found in findings)))
    names = sorted(
        name
        for name in set(WORD.findall(quoted))
        if not keyword.iskeyword(name) and "__" not in name
    )
    rng.shuffle(names)
    lines = ["class Elsewhere:", "    pass", "class Apart:", "    pass"]
    lines += [f"    def {name}(self): return 1" for name in names]
    lines += ["elsewhere = Elsewhere()", *(f"elsewhere.{name} = 1" for name in names)]
    lines += [f"PAYLOAD = {dict.fromkeys(names, 1)}"]
    return files | {"unrelated_module.py": "\n".join(lines).encode() + b"\n"}


def api_findings(folder, files):
    findings = scan_project(write_project(folder, files), ["api"]).findings
    return [found for found in findings if found.rule != "unchecked-code"]


def places(findings):
    return [
        (found.location.path, found.location.line, found.rule, found.level) for found in findings
    ]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_harmless_edits_change_no_finding(case, tmp_path):
    files = read_project(case)
    try:
        renamable(files)
    except SyntaxError:
        pytest.skip("its syntax is newer than this Python's")
    before = api_findings(tmp_path / "before" / "project", files)
    for edit in (renamed, recommented, with_unrelated_file):
        edited = edit(files, before, random.Random(case.name))
        after = api_findings(tmp_path / edit.__name__ / "project", edited)
        assert sorted(places(after)) == sorted(places(before)), edit.__name__


def test_the_edits_do_edit():
    files = {"a.py": b"class Squad:\n    def _tally(self):  # why\n        return self._gone\n"}
    text = renamed(files, [], random.Random(0))["a.py"]
    assert b"Squad" not in text and b"_tally" not in text and b"self._gone" in text
    assert b"# why" not in recommented(files, [], random.Random(0))["a.py"]
