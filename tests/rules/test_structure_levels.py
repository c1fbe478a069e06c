"""Which structure findings fail a build, and which are only notes."""

import pytest
from support import scan_project, write_project

STEPS = "".join(f"    total += {number}\n" for number in range(110))
AVERAGE = """\
def average(rows):
    total = 0
    count = 0
    for row in rows:
        value = row.get("price")
        if value is not None:
            total += abs(value)
            count += row.get("count")
    return total / max(count, 1)
"""
SLUG = """\
    text = text.strip().lower()
    text = text.replace(" ", "-")
    text = text.strip("-")
    text = text.removeprefix("the-")
"""


def levels(folder, rule, files):
    write_project(folder, {"app/__init__.py": "", **files})
    return [finding.level for finding in scan_project(folder, [rule]).findings]


@pytest.mark.parametrize(
    ("path", "source", "level"),
    [
        ("app/sums.py", "def work(total):\n" + STEPS * 2, "warning"),
        ("app/sums.py", "def work(total):\n" + STEPS, "note"),
        ("app/sums.py", "def work(total):\n while total:\n  if total % 2:\n" + STEPS, "warning"),
        ("scripts/sums.py", "def work(total):\n" + STEPS * 2, "note"),
        (
            "app/sums.py",
            "def work(total):\n"
            + "".join(f"  def part_{n}(total):\n" + "    total += 1\n" * 30 for n in range(3))
            + "  total += 1\n" * 20,
            "note",
        ),
    ],
    ids=["shipped", "flat and just over", "nested and just over", "script", "closures"],
)
def test_long_method(path, source, level, tmp_path):
    assert levels(tmp_path, "long-method", {path: source}) == [level]


@pytest.mark.parametrize(
    ("path", "copy", "level"),
    [
        ("app/b.py", AVERAGE, "warning"),
        ("app/b.py", AVERAGE.replace('"price"', '"weight"'), "note"),
        ("scripts/b.py", AVERAGE, "note"),
    ],
    ids=["verbatim", "other key", "script"],
)
def test_duplicate_logic(path, copy, level, tmp_path):
    assert levels(tmp_path, "duplicate-logic", {"app/a.py": AVERAGE, path: copy}) == [level]


def test_light_block_inside_functions_is_a_note(tmp_path):
    files = {
        f"app/{name}.py": AVERAGE.replace("    total = 0", f"    {first}\n    total = 0")
        for name, first in (("a", "assert rows"), ("b", "rows.sort()"))
    }
    assert levels(tmp_path, "duplicate-logic", files) == ["note"]


def test_table_of_constants_is_one_decision(tmp_path):
    arms = "".join(
        f"    elif name.{test}('{test[0]}'):\n        return {number}\n"
        for number, test in enumerate(["startswith", "endswith", "count", "find", "index"])
    )
    source = f"def code(name):\n    name = name.lower()\n    if not name:\n        return 9\n{arms}"
    files = {"app/a.py": source, "app/b.py": source}
    assert levels(tmp_path, "duplicate-logic", files) == ["note"]


def test_diverged_copy_under_another_name_is_a_note(tmp_path):
    source = AVERAGE.replace("    total = 0", "    rows = list(rows)\n" * 4 + "    total = 0")
    fixed = source.replace("is not None", "is not None and value").replace("average", "mean")
    write_project(tmp_path, {"a.py": source, "b.py": fixed})
    [finding] = scan_project(tmp_path, ["diverged-copies", "duplicate-logic"]).findings
    assert (finding.rule, finding.level) == ("diverged-copies", "note")


def test_helper_with_another_closing_log_is_a_note(tmp_path):
    body = SLUG + "    site.add(text)\n    print('%s')\n"
    source = f"def add(text, site):\n{body % 'added'}def move(text, site):\n    site.clear()\n"
    assert levels(tmp_path, "reinvented-helper", {"app/a.py": source + body % "moved"}) == ["note"]


@pytest.mark.parametrize(("name", "level"), [("slug", "warning"), ("_slug", "note")])
def test_reinvented_helper(name, level, tmp_path):
    files = {
        "app/a.py": f"def {name}(text):\n{SLUG}    return text\n",
        "app/b.py": f"def publish(text, site):\n{SLUG}    site.add(text)\n",
    }
    assert levels(tmp_path, "reinvented-helper", files) == [level]


@pytest.mark.parametrize(
    ("prefix", "size", "level"), [("", 25, "warning"), ("_", 25, "note"), ("_", 40, "warning")]
)
def test_god_manager(prefix, size, level, tmp_path):
    body = "        total += 1\n" * size
    methods = "".join(f"    def {prefix}step_{n}(self, total):\n{body}" for n in range(16))
    assert levels(tmp_path, "god-manager", {"app/a.py": "class Hub:\n" + methods}) == [level]
