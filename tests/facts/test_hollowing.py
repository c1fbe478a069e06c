"""An outline made without parsing function bodies says what a full parse would."""

import ast
import random
import sysconfig
from pathlib import Path
from textwrap import dedent, indent

import pytest

from smellscan.facts import hollowing
from smellscan.facts.extract import extract

BODIES = [
    "self.a = 1\nself.b += 2",
    "self.a: int = 1\npass",
    "x = self.a = other.b = 1\npass",
    "self.a, b = pair()\npass",
    "self.a,b=pair()\npass",
    "(self.a, (b, self.c)) = triple\npass",
    "(\n    self.a,\n    b,\n) = pair()",
    "[\n    self.a,\n    b,\n] = pair()",
    "for self.a in items:\n    pass",
    "for (\n    self.a,\n    b,\n) in items:\n    pass",
    "with open(name) as self.a:\n    pass",
    "global counter\ncounter = 1",
    '"""Text.\n\ndef not_a_function():\n    pass\n"""\nreturn "é"  # it\'s a comment',
    "total = 1 + \\\n    2\n# a last comment",
]


def assert_same_outline(text, monkeypatch):
    """The same but for `store:` keys, of which there may be more."""
    quick = extract(text.encode(), outline=True)[0]
    with monkeypatch.context() as patch:
        patch.setattr(hollowing, "hollowed", lambda text: text)
        full = extract(text.encode(), outline=True)[0]
    assert (quick.bodies, quick.parents, quick.problem) == (full.bodies, full.parents, None)
    for key in {*quick.index, *full.index}:
        own, wanted = set(quick.index.get(key, ())), set(full.index.get(key, ()))
        assert own >= wanted if key.startswith("store:") else own == wanted, key


@pytest.mark.parametrize("body", BODIES)
def test_each_way_to_assign(body, monkeypatch):
    method = "def method(\n    self, x={'a': (1, 2)}\n) -> 'int':  # note\n" + indent(body, "    ")
    assert_same_outline(f"\nclass A:\n{indent(method, '    ')}\n    after = 1\n", monkeypatch)


def test_text_that_the_patterns_could_misread(monkeypatch):
    text = '''
        def short(): ...
        class Kept:
            field = 1
        TEMPLATE = """
        def quoted():
            pass
        """
        def ragged():
            numbers = [
        1, 2]
            return numbers
    '''
    assert_same_outline(dedent(text), monkeypatch)


def test_a_body_is_really_taken_out():
    tree = ast.parse(hollowing.hollowed("\ndef f(self):\n    self.a = g()\n    return h()\n"))
    assert ast.unparse(tree) == "def f(self):\n    _.a = ()"


def test_a_sample_of_the_standard_library(monkeypatch):
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    for file in random.Random(0).sample(files, 25):
        assert_same_outline(file.read_text(encoding="utf-8"), monkeypatch)
