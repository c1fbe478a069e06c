"""From bytes to a tree: encodings, newer syntax and limits."""

import ast
import subprocess
import sys

import pytest

from smellscan.core.stack import RECURSION_LIMIT, deep_recursion
from smellscan.facts.extract import extract
from smellscan.facts.limits import MAX_FILE_SIZE, is_safe_for_libcst
from smellscan.facts.source import decode, parse

TEXT = "name = 'é'\n\f\ndef f():\n\treturn name\n"
NEWER = """\
type Pair[
    T = int,  # comment
] = tuple[T, "é"]; after = mark
class Box[T, *Ts, **P]: size = mark
class Sub[
    T: int
] (Box[T]):
    async def get[U](self, key=mark) -> U: ...
try: pass
except KeyError, mark: pass
text = "é" f"{row["é"]!r:>{mark}} {{\\n{mark = }" + f"{
    mark  # comment
}"
query = t"select {mark}" t" from {f"{mark["a"]}"}"
"""


def kinds(tree, name):
    return [node for node in ast.walk(tree) if type(node).__name__ == name]


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        TEXT.rstrip().encode(),
    ],
)
def test_files_as_people_save_them(data):
    assert extract(data)[0] == extract(TEXT.encode())[0]


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_a_declared_encoding(end):
    text = "# é\n# coding: latin-1\nx = 'é'\n"
    assert decode(text.replace("\n", end).encode("latin-1")) == text


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"a = 1\nb = '\0'", 2, "null bytes"),
        (b"a = 1\n\nb = '\xe9'", 3, "0xe9"),
        (b"# coding: nonsense\n", 1, "nonsense"),
        (b"# coding: hex\n", 1, "hex"),
        (b"# coding: unicode_escape\nx = '\\ud800'", 1, "surrogates"),
        ("a = 1".encode("utf-16"), 1, "UTF-16"),
        (b"x = f'{a}'\nprint 'a'\n", 2, "Missing parentheses"),
        (b"x = f'{a}'\ny = (1,\n\nz = 2\n", 2, "never closed"),
        (b"try: pass\nexcept A, B as error: pass\n", 2, "parenthesized"),
        (b"type A = int\n\n\nx = 1 +* 2\n", 4, "invalid syntax"),
    ],
)
def test_a_broken_file_names_its_line_and_cause(data, line, cause):
    problem = extract(data)[0].problem
    assert (problem.kind, problem.line) == ("syntax", line)
    assert cause in problem.message


@pytest.mark.parametrize("lead", ["", "\f\n# é\n", "x = 1 + \\\n  2\n"])
def test_newer_syntax_keeps_every_name_in_its_place(lead):
    text = lead + NEWER
    lines = text.encode().split(b"\n")
    names = kinds(parse(text), "Name")
    assert sum(name.id == "mark" for name in names) == text.count("mark")
    for name in names:
        assert lines[name.lineno - 1][name.col_offset : name.end_col_offset].decode() == name.id


def test_newer_syntax_keeps_its_meaning():
    tree = parse(NEWER)
    generic = kinds(tree, "ClassDef") + kinds(tree, "AsyncFunctionDef")
    parameters = [[one.name for one in node.type_params] for node in generic]
    assert parameters == [["T", "Ts", "P"], ["T"], ["U"]]
    assert [alias.name.id for alias in kinds(tree, "TypeAlias")] == ["Pair"]
    assert ast.unparse(kinds(tree, "ExceptHandler")[0].type) == "(KeyError, mark)"
    assert tree.body[-1].value in kinds(tree, "TemplateStr")
    parts = tree.body[-2].value.left.values
    assert [one.value for one in parts if isinstance(one, ast.Constant)] == ["é", " {\nmark = "]
    for outline in (False, True):
        assert "Pair" in extract(NEWER.encode(), outline=outline)[0].body(0).bindings


@pytest.mark.parametrize("lead", ["", "type A = int\n"])
@pytest.mark.parametrize(
    "text", ["x = " + " + ".join(["a"] * 900), "if a: pass\n" + "elif a: pass\n" * 400], ids=len
)
def test_long_chains_are_ordinary(lead, text):
    assert extract((lead + text).encode())[0].problem is None


@pytest.mark.parametrize(
    "text",
    [
        "x = " + "+".join(["a"] * 100_000),
        "type A = int\nx = " + "not " * 50_000 + "a",
        "type A = int\nif a: pass\n" + "elif a: pass\n" * 20_000,
        "#" * (MAX_FILE_SIZE + 1),
    ],
    ids=len,
)
def test_past_a_limit(text):
    assert extract(text.encode())[0].problem.kind == "limit"


def test_only_depth_keeps_a_text_from_libcst():
    deep = "[" * 3000 + "]" * 3000
    assert not is_safe_for_libcst(f"x = {deep}")
    assert not is_safe_for_libcst(f"x = f'{{{deep}}}'")
    assert is_safe_for_libcst(f"x = '{deep}'  # {deep}")
    assert is_safe_for_libcst("x = [" + "a.b(c) + 1,\n" * 5000 + "]")
    assert is_safe_for_libcst("if a: pass\nelif b: pass\n" * 5000)


def test_deep_recursion_restores_the_limit():
    outer = sys.getrecursionlimit()
    sys.setrecursionlimit(1234)
    try:
        with deep_recursion():
            assert sys.getrecursionlimit() == RECURSION_LIMIT
        assert sys.getrecursionlimit() == 1234
    finally:
        sys.setrecursionlimit(outer)


@pytest.mark.skipif(sys.platform != "linux", reason="only there can the stack be enlarged")
def test_runaway_recursion_through_native_code_is_an_error_not_a_crash():
    script = (
        "from smellscan.core.stack import deep_recursion\n"
        "def again(item): sorted([item], key=again)\n"
        "with deep_recursion(): again(0)"
    )
    command = ["sh", "-c", 'ulimit -S -s 8192 && exec "$@"', "sh", sys.executable, "-c", script]
    assert "RecursionError" in subprocess.run(command, capture_output=True, text=True).stderr
