"""Which structure findings fail a build, and which are only notes."""

import pytest
from support import scan_project, write_project

from smellscan.engine.run.catalogue import rule_infos

RULES = {rule.name for rule in rule_infos() if rule.family == "structure"}
STEPS = "".join(f"    total += {number}\n" for number in range(110))
TEXT = "    print(total)\n" * 20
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
    """Those of a default scan: naming the rule would add its preview findings."""
    write_project(folder, {"app/__init__.py": "", **files})
    result = scan_project(folder, ["structure"], settings={"ignore": sorted(RULES - {rule})})
    return [finding.level for finding in result.findings]


@pytest.mark.parametrize(
    ("path", "source", "level"),
    [
        ("app/sums.py", "def work(total):\n" + STEPS * 2, "warning"),
        ("app/sums.py", "def work(total):\n" + STEPS, "note"),
        ("app/sums.py", "def work(total):\n while total:\n  if total % 2:\n" + STEPS, "warning"),
        ("app/sums.py", "def work(total):\n" + STEPS + TEXT, "warning"),
        ("app/sums.py", "def work(total):\n" + "    total += 1\n" * 70 + TEXT * 3, "note"),
        ("scripts/sums.py", "def work(total):\n" + STEPS * 2, "note"),
        (
            "app/sums.py",
            "def work(total):\n"
            + "".join(f"  def part_{n}(total):\n" + "    total += 1\n" * 30 for n in range(3))
            + "  total += 1\n" * 20,
            "note",
        ),
    ],
    ids=["shipped", "flat", "nested", "work and text", "much text", "script", "closures"],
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
    [finding] = scan_project(tmp_path, ["diverged-copies"]).findings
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


def hub(size, field, use="self.{}.pop()"):
    """A class of 16 methods, each of which works on the fields that its number gives."""
    uses = (use.format(name) for n in range(16) for name in (field(n) * size)[:size])
    lines = [f"        {line}\n" for line in uses]
    methods = (
        f"    def {'mail' if n % 2 else 'stock'}_{'x' * n}(self):\n"
        + "".join(lines[n * size : (n + 1) * size])
        for n in range(16)
    )
    return "class Hub:\n" + "".join(methods)


def apart(number):
    return [f"queue_{number % 2}_{number // 2 % 4}", f"queue_{number % 2}_{(number // 2 + 1) % 4}"]


def together(number):
    return [*apart(number), "a", "b", "c", "d"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (hub(25, apart), ["note"]),
        (hub(40, apart), ["warning"]),
        (hub(40, together), []),
        (hub(80, together), ["note"]),
        (hub(25, together, "len(self.{})"), []),
        (hub(40, together, "len(self.{})"), ["warning"]),
    ],
    ids=["small", "large", "shared state", "huge", "small with settings", "large with settings"],
)
def test_god_manager(source, expected, tmp_path):
    assert levels(tmp_path, "god-manager", {"app/a.py": source}) == expected


def test_an_interface_does_not_make_a_large_class_cohesive(tmp_path):
    port = hub(1, apart).replace("Hub:", "Port:") + "class Other(Port): ...\n"
    source = port + hub(40, apart).replace("Hub:", "Hub(Port):")
    assert levels(tmp_path, "god-manager", {"app/a.py": source}) == ["note"]


@pytest.mark.parametrize(("size", "expected"), [(40, []), (80, ["note"])])
def test_a_mixin_does_not_hide_a_class_that_is_huge_by_itself(size, expected, tmp_path):
    mixin = "class LogMixin:\n    def log(self):\n        print(self.a)\n"
    source = mixin + hub(size, together).replace("Hub:", "Hub(LogMixin):")
    assert levels(tmp_path, "god-manager", {"app/a.py": source}) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from app import b\ndef run():\n    return b.Part\n", []),
        ("import app.b as b\ndef run(part: 'b.Part'): ...\n", []),
        ("from __future__ import annotations\nfrom . import b\ndef run(part: b.Part): ...\n", []),
        ("from app import b\ndef run(part: b.Part): ...\n", ["note"]),
        ("from app import b\nclass Wheel(b.Part): ...\n", ["note"]),
        ("from app import b\nclass Car:\n    wheel = b.Part()\n", ["note"]),
        ("from app.b import Part\n", ["note"]),
        ("from app.b import b\n", ["note"]),
    ],
    ids=["call", "quoted", "postponed", "annotation", "base", "class body", "name", "namesake"],
)
def test_import_cycle_needs_a_name_on_load(source, expected, tmp_path):
    files = {"app/a.py": source, "app/b.py": "from app import a\nclass Part: ...\nb = Part()\n"}
    assert levels(tmp_path, "import-cycle", files) == expected


@pytest.mark.parametrize(
    ("settings", "expected"), [("", []), ("[rules.long-method]\nmax-statements = 75", ["note"])]
)
def test_a_limit_that_is_set_has_no_leeway(settings, expected, tmp_path):
    source = "def greet(user):\n" + "    if user:\n        print('hello')\n" * 39
    files = {"app/a.py": source, "smellscan.toml": settings}
    assert levels(tmp_path, "long-method", files) == expected


def test_a_comment_to_another_linter_does_not_hide_a_warning(tmp_path):
    lines = ["def work(rows):  # noqa: C901", "    total = 0", "    for row in rows:"]
    lines += ["        if row:"]
    lines += [f"            total = total * {n + 2} + row.f{n}" for n in range(110)]
    project = write_project(tmp_path, {"a.py": "\n".join([*lines, "    return total"])})
    assert [one.level for one in scan_project(project, ["long-method"]).findings] == ["warning"]
