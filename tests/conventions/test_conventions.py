"""Words, comments and docstrings are read as their authors mean them."""

import io
import tokenize
from pathlib import Path

import pytest
from support import build_program, places, scan_project, write_project

from smellscan.conventions.comments import comments_of, comments_on, joined
from smellscan.conventions.docstrings import RESULT, entries_in
from smellscan.conventions.words import as_prose, has_word, words_of
from smellscan.facts.comments import find_comments


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("_getHTTPResponse", "get http response"),
        ("MAX_p95_ms", "max p95 ms"),
        ("sizeMiB", "size mib"),
        ("/v2/user-keys", "v2 user keys"),
    ],
)
def test_words(name, words):
    assert words_of(name) == tuple(words.split())


def test_a_word_is_whole_but_may_be_numbered():
    assert has_word("csv2json", frozenset({"csv"}))
    assert not has_word("arrow", frozenset({"row"}))


def test_prose_keeps_its_punctuation():
    assert as_prose("test_doesNot_raise. It can't") == "test does not raise. it can't"


@pytest.mark.parametrize("name", ["tokenize.py", "argparse.py", "shlex.py", "doctest.py"])
def test_comments_are_those_that_python_finds(name):
    text = Path(tokenize.__file__).with_name(name).read_text("utf-8")
    tokens = tokenize.generate_tokens(io.StringIO(text).readline)
    expected = [token.start for token in tokens if token.type == tokenize.COMMENT]
    assert [(comment.line, comment.col) for comment in find_comments(text)] == expected


def test_a_field_of_an_f_string_may_hold_its_quote():
    assert [comment.text for comment in find_comments('f"{row["#"]}"  # real')] == ["real"]


def test_comments_near_a_function(tmp_path):
    source = '''
        # far

        # above
        def script():
            return """
            # in a string
            """  # beside
            # after
        # next
    '''
    module = build_program(tmp_path, {"a.py": source}).project.module("a.py")
    assert joined(comments_of(module.scope.children[0])) == "above beside after"
    assert not comments_on(module, 6, 6)


@pytest.mark.parametrize(
    ("docstring", "name"),
    [
        ("Args:\n    wait (int): in ms\n    other: no", "wait"),
        (":param int wait: in ms", "wait"),
        ("wait : int\n    in ms", "wait"),
        ("- `wait` in ms", "wait"),
        ("Returns:\n    in ms", RESULT),
        ("Returns\n-------\nint\n    in ms", RESULT),
    ],
)
def test_entries(docstring, name):
    (entry,) = [entry for entry in entries_in(docstring) if entry.name == name]
    assert entry.text.endswith("in ms")


def test_settings_add_phrases(tmp_path):
    source = """
        def store(db, order):
            try:
                db.begin()
                db.put(order)
                db.commit()
            except Exception:
                pass  # absichtlich
    """
    write_project(tmp_path, {"a.py": source})
    assert places(scan_project(tmp_path, ["swallowed-error"])) == [("a.py", 6, "swallowed-error")]
    settings = "[knowledge.lexicon.failures]\ndeliberate = ['absichtlich']"
    write_project(tmp_path, {"smellscan.toml": settings})
    assert places(scan_project(tmp_path, ["swallowed-error"])) == []
