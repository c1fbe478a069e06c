"""Proofs never read spelling: renames, comments and unrelated files change no `api` finding."""

import ast
import builtins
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
WORD = re.compile(r"(?<![\w\\!])[^\W\d]\w*")  # but no escape or conversion in a string
MANGLED = re.compile(r"_([^_]\w*?)(__\w+)")
STRING_PREFIXES = {"b", "f", "r", "t", "u", "br", "rb", "fr", "rf"}
COMPUTES_NAMES = re.compile(rb"attr\(|attr__|__dict__|(?:globals|vars|locals)\(")


@cache
def standard_words():
    stubs = Path(typeshed_client.__file__).parent.rglob("*.pyi")
    return {word for stub in stubs for word in WORD.findall(stub.read_text("utf-8"))}


def syntax_nodes(files):
    return [node for path in python_paths(files) for node in ast.walk(ast.parse(files[path]))]


def bound_names(nodes):
    names = set()
    for node in nodes:
        match node:
            case ast.ClassDef(name=name) | ast.FunctionDef(name=name):
                names.add(name)
            case ast.AsyncFunctionDef(name=name) | ast.arg(arg=name):
                names.add(name)
            case ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
                names.add(name)
    return {name for name in names if not name.endswith("__")}


def member_names(nodes):
    """The names that code elsewhere may know too: attributes, keywords, and what a class offers."""
    names = set()
    for node in nodes:
        match node:
            case ast.Attribute(attr=name) | ast.keyword(arg=name):
                names.add(name)
            case ast.ClassDef(body=body, bases=bases):
                for member in body:
                    is_definition = hasattr(member, "name")
                    names |= {member.name} if is_definition else bound_names(ast.walk(member))
                    if bases and hasattr(member, "args"):  # it may be an override
                        names |= bound_names(ast.walk(member.args))
    return names


def foreign_names(files, nodes, own_modules):
    """What is imported from libraries, what frameworks ask for, and the words of manifests."""
    names = set()
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                names.update(WORD.findall(" ".join(alias.name for alias in aliases)))
            case ast.ImportFrom(module=module, names=aliases):
                names.update(WORD.findall(module or ""))
                if not node.level and module.partition(".")[0] not in own_modules:
                    names.update(alias.name for alias in aliases)
    for path, data in files.items():
        lines = data.decode().splitlines()
        if path not in python_paths(files) or "# /// script" in lines:
            names.update(WORD.findall(data.decode()))
    injected = {"request"} if "pytest" in names else set()
    if "django" in names:  # it reads this setting, and passes a signal's row by keyword
        injected |= {"INSTALLED_APPS", "instance"}
    if "bpy" in names:  # Blender knows an add-on by it
        injected.add("bl_info")
    return names | injected | {"mocker", "monkeypatch", "TYPE_CHECKING", "pytestmark"}


def renamable(files):
    """The names that only the project gives a meaning to, and that nothing builds from parts."""
    nodes = syntax_nodes(files)
    own_modules = {word for path in files for word in WORD.findall(path)}
    bound, members = bound_names(nodes), member_names(nodes)
    strings = (node.value for node in nodes if isinstance(node, ast.Constant))
    texts = {word for text in strings if isinstance(text, str) for word in WORD.findall(text)}
    tops = {
        (getattr(node, "module", None) or node.names[0].name).partition(".")[0]
        for node in nodes
        if isinstance(node, (ast.Import, ast.ImportFrom)) and not getattr(node, "level", 0)
    }
    uses_library = bool(tops - own_modules - sys.stdlib_module_names)
    shared = members | texts
    fixed = {*dir(builtins), *keyword.softkwlist, *STRING_PREFIXES, *own_modules}
    fixed |= foreign_names(files, nodes, own_modules)
    fixed |= shared if uses_library else shared & standard_words()
    # No caller names a receiver, though pydantic makes a class method of a validator by `cls`.
    fixed -= {"self"} if "pydantic" in tops else {"self", "cls"}
    # Django makes `author_id` of a field and `book_set` of a class.
    derived = {f"_{name}_" for name in members - bound if name} if uses_library else set()
    pieces = texts if any(map(COMPUTES_NAMES.search, files.values())) else set()
    # `always-default` takes a probe for "project_id" on a `Project` to mean its `id`.
    classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    fixed |= {name for name in classes if f"{name.lower()}_id" in pieces}
    # The fields of a `TypedDict` are keys, which `always-default` compares with a probe.
    fixed |= members if "TypedDict" in fixed else set()
    return sorted(
        name
        for name in bound - fixed
        if not name.lower().startswith(("test", "pytest", "setup", "teardown"))
        and not MANGLED.fullmatch(name)
        and not any(f"_{name.lower()}_" in other for other in derived)
        and not any(
            piece != name and len(piece) > 2 and (name.startswith(piece) or name.endswith(piece))
            for piece in pieces
        )
    )


def python_paths(files):
    return [path for path in files if path.endswith((".py", ".pyi"))]


def renamed(files, _findings, rng):
    names = {
        name: f"{re.match('_*', name)[0]}{rng.choice(MISLEADING_NAMES)}Q{number}"
        for number, name in enumerate(renamable(files))
    }

    def rename(name):
        if mangled := MANGLED.fullmatch(name):
            return "_" + "".join(map(rename, mangled.groups()))
        return names.get(name, name)

    def rewrite(data):
        return WORD.sub(lambda word: rename(word[0]), data.decode()).encode()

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
    """It stores, defines and quotes every member and reported name, for classes of its own."""
    quoted = " ".join(re.findall(r"`([^`]*)`", " ".join(found.message for found in findings)))
    read = member_names(syntax_nodes(files))  # as they are spelled after a rename
    names = sorted(
        name
        for name in {*WORD.findall(quoted), *filter(None, read)}
        if not keyword.iskeyword(name) and "__" not in name
    )
    rng.shuffle(names)
    lines = ["class Elsewhere:", "    pass", "class Apart:", "    pass"]
    lines += [f"    def {name}(self): return 1" for name in names]
    lines += ["elsewhere = Elsewhere()", *(f"elsewhere.{name} = 1" for name in names)]
    lines += [f"PAYLOAD = {dict.fromkeys(names, 1)}"]
    return files | {"unrelated_module.py": "\n".join(lines).encode() + b"\n"}


def findings_of(rule, folder, files):
    findings = scan_project(write_project(folder, files), [rule]).findings
    return [found for found in findings if found.rule == rule]


def places(findings):
    return sorted((found.location.path, found.location.line, found.level) for found in findings)


def parses(files):
    try:
        return bool(syntax_nodes(files))
    except SyntaxError:
        return False


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}/{case.name}")
def test_harmless_edits_change_no_finding(case, tmp_path):
    rule, files = case.parent.name, read_project(case)
    if not parses(files):
        pytest.skip("its syntax is newer than this Python's")
    before = findings_of(rule, tmp_path / "before" / "project", files)

    def places_after(*edits):
        edited = files
        for edit in edits:
            edited = edit(edited, before, random.Random(case.name))
        folder = tmp_path / "+".join(edit.__name__ for edit in edits) / "project"
        return places(findings_of(rule, folder, edited))

    edits = (renamed, recommented, with_unrelated_file)
    assert places_after(*edits) == places(before), {
        edit.__name__: sorted(line for _, line, _ in {*places_after(edit)} ^ {*places(before)})
        for edit in edits
    }


def test_most_names_are_renamed():
    projects = list(filter(parses, map(read_project, CASES)))
    bound = sum(len(bound_names(syntax_nodes(files))) for files in projects)
    assert sum(len(renamable(files)) for files in projects) / bound > 0.65


def test_the_edits_do_edit():
    files = {"a.py": b"class Squad:\n    def _tally(self):  # why\n        return self._gone\n"}
    text = renamed(files, [], random.Random(0))["a.py"]
    assert b"Squad" not in text and b"_tally" not in text and b"._gone" in text
    assert b"self" not in text
    assert b"# why" not in recommented(files, [], random.Random(0))["a.py"]
