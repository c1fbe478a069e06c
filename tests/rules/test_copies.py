"""The three rules for copied code: the calls they work out, and how they share the places."""

import random
import subprocess
import sys
from textwrap import dedent, indent

import pytest
from support import make_scanner, run_smellscan, scan_project, write_project

from bench.clones import near_identical_functions

COPY_RULES = ["duplicate-logic", "reinvented-helper", "diverged-copies"]

HELPERS = """
import asyncio
import math
import re
from contextlib import closing
from io import StringIO

WIDTH = 12


def slug(text, limit=20):
    text = text.strip().lower()
    text = re.sub(r"\\W+", "-", text)
    text = text.strip("-")
    return text[:limit]


def grade(score):
    if score >= 90:
        return "A"
    if score >= 70:
        return "B"
    if score >= 50:
        return "C"
    return "F"


def spread(values):
    mean = sum(values) / len(values)
    squares = [(value - mean) ** 2 for value in values]
    deviation = math.sqrt(sum(squares) / len(values))
    return mean, deviation


def tally(words, counts):
    for word in words:
        key = word.casefold()
        if key.isalpha():
            counts[key] = counts.get(key, 0) + 1


def first_line(text, *, fill):
    with closing(StringIO(text)) as stream:
        line = stream.readline()
    line = line.rstrip()
    return line.ljust(WIDTH, fill)


def port(text):
    try:
        number = int(text.strip())
    except ValueError as error:
        raise LookupError("not a port") from error
    if number > 65535:
        raise LookupError("too large")
    return number


async def doubled(source):
    await asyncio.sleep(0)
    items = sorted(source)
    items.extend(reversed(items))
    return len(items) * 2
"""

# A module whose `run` repeats a helper, and the statement that should replace the block.
INLINED = {
    "default left out": (
        """
        import re
        def run(row={"title": " A b "}):
            name = row["title"].strip().lower()
            name = re.sub(r"\\W+", "-", name)
            name = name.strip("-")
            return name[:20]
        """,
        'return slug(row["title"])',
    ),
    "call as argument": (
        """
        from re import sub
        def run(row={"title": " A b "}):
            name = row.get("title").strip().lower()
            name = sub(r"\\W+", "-", name)
            name = name.strip("-")
            short = name[:2]
            return [short]
        """,
        'short = slug(row.get("title"), 2)',
    ),
    "result inside a call": (
        """
        import re
        def run(title=" A b "):
            names = []
            name = title.strip().lower()
            name = re.sub(r"\\W+", "-", name)
            name = name.strip("-")
            names.append(name[:2])
            return names
        """,
        "names.append(slug(title, 2))",
    ),
    "early returns as branches": (
        """
        def run(points=(95, 75, 10)):
            marks = ""
            for point in points:
                if point >= 90:
                    mark = "A"
                elif point >= 70:
                    mark = "B"
                elif point >= 50:
                    mark = "C"
                else:
                    mark = "F"
                marks += mark
            return marks
        """,
        "mark = grade(point)",
    ),
    "two results left in variables": (
        """
        from math import sqrt
        def run(times=(1, 2, 6)):
            middle = sum(times) / len(times)
            parts = [(one - middle) ** 2 for one in times]
            sigma = sqrt(sum(parts) / len(times))
            return f"{middle} +- {sigma}"
        """,
        "middle, sigma = spread(times)",
    ),
    "no result, through the imported module": (
        """
        from app import helpers
        def run(line="a A 1"):
            seen = {}
            for token in line.split():
                folded = token.casefold()
                if folded.isalpha():
                    seen[folded] = seen.get(folded, 0) + 1
            return seen
        """,
        "helpers.tally(line.split(), seen)",
    ),
    "keyword-only, and a constant written out": (
        """
        import contextlib, io
        def run(note="hi\\nthere"):
            with contextlib.closing(io.StringIO(note)) as reader:
                head = reader.readline()
            head = head.rstrip()
            title: str = head.ljust(12, ".")
            return title + "|"
        """,
        'title: str = first_line(note, fill=".")',
    ),
    "same errors": (
        """
        def run(setting=" 80"):
            try:
                value = int(setting.strip())
            except ValueError as cause:
                raise LookupError("not a port") from cause
            if value > 65535:
                raise LookupError("too large")
            return "localhost", value
        """,
        "value = port(setting)",
    ),
    "awaited": (
        """
        import asyncio
        async def count(numbers):
            await asyncio.sleep(0)
            both = sorted(numbers)
            both.extend(reversed(both))
            size = len(both) * 2
            return size + 1
        def run():
            return asyncio.run(count([2, 1]))
        """,
        "size = await doubled(numbers)",
    ),
}


def project_with(folder, user):
    files = {"app/__init__.py": "", "app/helpers.py": HELPERS, "app/user.py": user}
    return write_project(folder, files)


def result_of_run(folder):
    command = [sys.executable, "-B", "-c", "from app.user import run; print(repr(run()))"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("case", INLINED)
def test_fix_calls_the_helper_and_keeps_the_result(case, tmp_path):
    user, call = INLINED[case]
    project_with(tmp_path, user)
    before = result_of_run(tmp_path)

    done = run_smellscan("--select", "reinvented-helper", "--fix", "--unsafe-fixes", cwd=tmp_path)

    assert done.returncode == 0, done.stdout + done.stderr
    assert call in [line.strip() for line in (tmp_path / "app/user.py").read_text().splitlines()]
    assert result_of_run(tmp_path) == before


def test_fix_imports_from_a_folder_as_the_project_does(tmp_path):
    user, call = INLINED["default left out"]
    files = {"app/text/__init__.py": "", "app/text/helpers.py": HELPERS, "app/text/rows.py": user}
    write_project(tmp_path, files | {"app/user.py": "from app.text.rows import run\n"})
    before = result_of_run(tmp_path)

    run_smellscan("--select", "reinvented-helper", "--fix", "--unsafe-fixes", cwd=tmp_path)

    assert call in (tmp_path / "app/text/rows.py").read_text()
    assert result_of_run(tmp_path) == before


def test_fix_keeps_a_namespace_package_whose_child_is_named_like_a_library(tmp_path):
    user, call = INLINED["default left out"]
    files = {"app/json/__init__.py": "", "app/json/helpers.py": HELPERS, "app/json/rows.py": user}
    main = "import json\nfrom app.json.rows import run\n"
    write_project(tmp_path, files | {"app/user.py": main})
    before = result_of_run(tmp_path)

    run_smellscan("--select", "reinvented-helper", "--fix", "--unsafe-fixes", cwd=tmp_path)

    fixed = (tmp_path / "app/json/rows.py").read_text()
    assert call in fixed
    assert "from app.json.helpers import slug" in fixed
    assert result_of_run(tmp_path) == before


@pytest.mark.parametrize(
    ("case", "old", "new"),
    [
        ("default left out", '"-", name)', '"_", name)'),  # another literal
        ("default left out", "import re", "import regex as re"),  # another module
        ("default left out", "name = name.strip", 'name = row["title"].strip'),  # other data
        ("early returns as branches", 'mark = "C"', 'marks = "C"'),  # two targets
        ("two results left in variables", "{middle} +-", "{parts} +-"),  # an intermediate is used
        ("two results left in variables", "(one - middle)", "(middle - one)"),
        ("same errors", 'LookupError("too', 'TypeError("too'),
        ("same errors", "too large", "out of range"),
    ],
)
def test_block_that_the_call_could_not_replace(case, old, new, tmp_path):
    user = INLINED[case][0]
    assert old in user
    project_with(tmp_path, user.replace(old, new))
    assert not scan_project(tmp_path, ["reinvented-helper"]).findings


AVERAGE = """\
total = 0
count = 0
for value in values:
    if value is not None:
        total += abs(value)
        count += 1
return total / max(count, 1)
"""


def function(name, body, parameter="values"):
    return f"def {name}({parameter}):\n{indent(body, '    ')}"


OVERLAPS = {
    "duplicate-logic": function("mean", AVERAGE.replace("value", "item"), "items"),
    "diverged-copies": function("average", AVERAGE.replace("is not None", "is not None and value")),
    "reinvented-helper": function(
        "report",
        "values = sorted(table.read())\nassert values and table.is_open and not table.is_stale\n"
        + AVERAGE.replace("return", "mean =")
        + "table.write(round(mean, 2), unit='ms')\n",
        "table",
    ),
}


def rules_drawn(folder, other, select):
    files = {"app/__init__.py": "", "app/a.py": function("average", AVERAGE), "app/b.py": other}
    return [one.rule for one in scan_project(write_project(folder, files), select).findings]


@pytest.mark.parametrize("rule", OVERLAPS)
def test_one_place_draws_one_rule(rule, tmp_path):
    assert rules_drawn(tmp_path, OVERLAPS[rule], COPY_RULES) == [rule]


@pytest.mark.parametrize(
    ("taken_by", "rule"),
    [("duplicate-logic", "reinvented-helper"), ("reinvented-helper", "duplicate-logic")],
)
def test_rule_selected_alone_yields_to_no_other(taken_by, rule, tmp_path):
    assert rules_drawn(tmp_path, OVERLAPS[taken_by], [rule]) == [rule]


def test_pasted_six_line_helper_is_found_by_default(tmp_path):
    helper = """
        def unique(items):
            seen = []
            for item in items:
                if item not in seen:
                    seen.append(item)
            return seen
    """
    pasted = helper.replace("unique", "dedupe").replace("seen", "out").replace("item", "x")
    write_project(tmp_path, {"app/__init__.py": "", "app/a.py": helper, "app/b.py": pasted})
    [finding] = scan_project(tmp_path).findings
    assert (finding.location.path, finding.rule) == ("app/b.py", "reinvented-helper")
    assert "`a.unique(xs)`" in finding.message


def test_diverged_copies_shows_the_lines_that_differ(tmp_path):
    rules_drawn(tmp_path, OVERLAPS["diverged-copies"], [])
    [finding] = scan_project(tmp_path, ["diverged-copies"]).findings
    copy, added, removed = finding.evidence
    assert (copy.extent.path, copy.extent.line, copy.extent.end_line) == ("app/b.py", 1, 8)
    assert (str(added.location), str(removed.location)) == ("app/b.py:5", "app/a.py:5")
    assert "`if value is not None and value:`" in added.text
    assert "`if value is not None:`" in removed.text


def test_diverged_copies_keeps_the_warning_that_it_displaces(tmp_path):
    body = "values = sorted(set(values))\nvalues.pop()\n" + AVERAGE
    changed = body.replace("max(count, 1)", "count")
    write_project(tmp_path, {"a.py": function("mean", body), "b.py": function("mean", changed)})
    for select in ([], COPY_RULES, ["diverged-copies"]):
        [finding] = scan_project(tmp_path, select).findings
        assert (finding.rule, finding.level) == ("diverged-copies", "warning")


def test_copy_that_reads_a_further_key_is_no_missed_fix(tmp_path):
    body = "values = row.get('prices')\nvalues.sort()\nvalues.pop()\n" + AVERAGE
    more = body.replace("row.get('prices')", "row.get('prices') or row.get('costs')")
    files = {"a.py": function("mean", body, "row"), "b.py": function("mean", more, "row")}
    [finding] = scan_project(write_project(tmp_path, files), ["diverged-copies"]).findings
    assert finding.level == "note"
    [duplicate] = scan_project(tmp_path).findings
    assert duplicate.rule == "duplicate-logic"
    assert set(scan_project(tmp_path, COPY_RULES).findings) == {finding, duplicate}


def test_what_varies_leaves_out_statements_that_the_copy_lacks(tmp_path):
    body = "values = sorted(set(values))\nvalues.pop()\nvalues.reverse()\n" + AVERAGE
    longer = body.replace("count = 0\n", "count = 0\nvalues.remove('blank')\n")
    files = {
        "a.py": function("mean", longer.replace("t, 1", "t, 9")),
        "b.py": function("mid", body),
    }
    [finding] = scan_project(write_project(tmp_path, files), ["duplicate-logic"]).findings
    assert finding.help.endswith("what varies is `9`")


def test_rescan_sees_a_folder_come_to_ship_by_itself(tmp_path):
    source = function("average", AVERAGE)
    write_project(tmp_path, {"job/a.py": source, "web/b.py": source})
    scanner = make_scanner(tmp_path, ["duplicate-logic"])
    assert scanner.scan().findings
    write_project(tmp_path, {"job/Dockerfile": "FROM python"})
    assert not scanner.scan().findings


@pytest.mark.parametrize("select", [["duplicate-logic"], COPY_RULES])
def test_many_near_identical_functions_are_one_group(select, tmp_path):
    write_project(tmp_path, near_identical_functions(120, per_file=10))
    [finding] = scan_project(tmp_path, select).findings
    assert "119 other places" in finding.message or "120 copies" in finding.message


def test_function_that_repeats_itself_is_one_group_of_turns(tmp_path):
    turn = "row = db.get({})\nif row > best:\n    best = db.put(row)\ndb.flush(best + row)\n"
    body = "".join(turn.format(number) for number in range(100))
    write_project(tmp_path, {"a.py": function("fill", body, "db, best")})
    [finding] = scan_project(tmp_path, ["duplicate-logic"]).findings
    assert finding.message == "8 statements of `fill` are repeated in 49 other places"


def test_rescans_equal_fresh_scans_as_copies_and_cycles_come_and_go(tmp_path):
    rng = random.Random(5)
    texts = [function("average", AVERAGE), *OVERLAPS.values(), dedent(HELPERS), ""]
    names = ["a", "b", "c", "d"]
    write_project(tmp_path, {"app/__init__.py": ""})
    select = ["structure", "diverged-copies"]  # named, for its preview findings
    scanner, seen = make_scanner(tmp_path, select), set()
    for _ in range(40):
        text = f"from app.{rng.choice(names)} import x\n" * rng.randrange(2) + rng.choice(texts)
        write_project(tmp_path, {f"app/{rng.choice(names)}.py": text})
        fresh = make_scanner(tmp_path, select, use_cache=False).scan().findings
        assert scanner.scan().findings == fresh
        seen.update(finding.rule for finding in fresh)
    assert seen == {*COPY_RULES, "import-cycle"}


@pytest.mark.parametrize(("blocks", "findings"), [(3, 3), (4, 1)])
def test_files_that_share_many_blocks_draw_one_finding(tmp_path, blocks, findings):
    template = """
        def total_{n}(path):
            rows = read_{n}(path)
            for row in rows.body_{n}():
                if row.is_open_{n}():
                    row.close_{n}()
                    rows.note_{n}(row)
            rows.sort_{n}()
            rows.save_{n}(path)
            return rows.total_{n}()
    """
    text = "".join(dedent(template).format(n=n) for n in range(blocks))
    project = write_project(tmp_path, {"old.py": text, "new.py": text})

    found = scan_project(project, ["duplicate-logic"]).findings

    assert len(found) == findings
    assert sum(len(one.evidence) for one in found) == blocks
