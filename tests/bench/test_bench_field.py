"""The field's commands on a tiny git repository, with the real uv and ty."""

import shutil
import subprocess
import sys
import zipfile

import pytest
from support import REPOSITORY, commit_all, git, write_project

from bench.compare import compare_defects
from bench.corpus import Corpus
from bench.defects import read_sets
from bench.field_tables import Revision
from bench.repositories import Field
from bench.scanning import Tool

BUGGY = """
    import pinned

    def total():
        return pinned.add_up([])

    def share():
        return 1 + "2"

    def rest():
        return 1 + b"2"
"""
FIXED = "\n    # Moves every line.\n" + BUGGY.replace("add_up", "add").replace(' "2"', " 2")
DEFECTS = "repo commit fix folders file first last kind rules what"
VERDICTS = "repo commit rule level file line verdict cause"


def table(*rows):
    return "".join("\t".join(row.split()) + "\n" for row in rows)


class Shop:
    def __init__(self, folder):
        self.folder, self.tables = folder, folder / "tables"
        work = folder / "work"
        files = {"requirements.txt": "pinned\n", "shop.py": BUGGY, "old/gone.py": ""}
        self.buggy = commit_all(write_project(work, files))
        (work / "link.py").symlink_to("shop.py")
        self.fixed = commit_all(write_project(work, {"shop.py": FIXED, "old/gone.py": None}))
        git(folder, "clone", "--bare", work, "clones/acme+shop/repo")
        self.field = Field(Corpus(folder / "corpus", folder), self.tables, folder / "clones")
        row = f"acme/shop {self.buggy} {self.fixed[:12]} . shop.py"
        rows = table(
            DEFECTS,
            f"{row} 4 4 member unknown-member,no-such-rule invented",
            f"{row} 7 7 operand no-such-rule mended",
            f"{row} 10 10 operand unknown-member unmended",
        )
        pins = f"# Python 3.{sys.version_info.minor}\n{self._wheel()}\n"
        tables = {"defects/first.tsv": rows, "defects/held-out.tsv": rows, "envs/default.txt": pins}
        write_project(self.tables, tables)
        self.judge("right")

    def _wheel(self):
        path = self.folder / "pinned-1.0-py3-none-any.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            wheel.writestr("pinned.py", "def add(items): ...\n")
            info = "pinned-1.0.dist-info"
            wheel.writestr(
                f"{info}/METADATA", "Metadata-Version: 2.1\nName: pinned\nVersion: 1.0\n"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "pinned.py,,\n")
        return path

    def judge(self, verdict, line=4):
        row = f"acme/shop {self.buggy} unknown-member error shop.py {line} {verdict} why"
        write_project(self.tables, {"verdicts.tsv": table(VERDICTS, row)})

    def run(self, *arguments, clones="clones", status=0):
        places = ["--clones", self.folder / clones, "--tables", self.tables]
        command = [sys.executable, "-m", "bench", "--corpus", self.folder / "corpus"]
        done = subprocess.run(
            [*command, *arguments, *places], cwd=REPOSITORY, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout or done.stderr


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("field"))


def test_defects_are_scored_beside_ty_whose_results_are_remembered(shop):
    output = shop.run("defects")
    assert output.splitlines()[:2] == [
        f"missed acme/shop@{shop.buggy[:10]} shop.py:7 operand: mended (ty finds it)",
        f"missed acme/shop@{shop.buggy[:10]} shop.py:10 operand: unmended",
    ]
    assert {"|operand|2|0|1|", "|member|1|1|1|", "|acme/shop|3|3|"} < set(
        output.replace(" ", "").split()
    )
    assert "held-out" not in output
    ty = shop.field.corpus.tool("ty")
    aside = ty.rename(ty.with_name("aside"))
    try:
        assert "of 2 defects smellscan finds 0 and ty 1" in shop.run("defects", "--only", "oper")
    finally:
        aside.rename(ty)


def test_the_held_out_set_shows_totals_alone(shop):
    assert shop.run("defects", "--set", "held-out").strip() == (
        "held-out: of 3 defects smellscan finds 1 and ty 2; "
        "in 1 repositories smellscan reports 3 errors and ty 3"
    )
    assert "--only" in shop.run("defects", "--set", "held-out", "--only", "member", status=2)


@pytest.mark.parametrize(
    ("verdict", "line", "status", "expected"),
    [
        ("right", 4, 0, ["Still shown: right 1 of 1"]),
        ("false", 4, 1, ["false error acme/shop shop.py:4 unknown-member: why"]),
        ("right", 7, 1, ["lost error acme/shop shop.py:7", "unread error acme/shop shop.py:4"]),
        ("perhaps", 4, 1, ["verdicts.tsv:2: Invalid enum value 'perhaps'"]),
    ],
)
def test_precision(shop, verdict, line, status, expected):
    shop.judge(verdict, line)
    output = shop.run("precision", status=status)
    shop.judge("right")
    assert [text for text in expected if text not in output] == []


def test_a_missing_clone_is_named_with_its_command(shop):
    output = shop.run("defects", clones="elsewhere", status=1)
    assert f"https://github.com/acme/shop {shop.folder}/elsewhere/acme+shop/repo" in output


def test_a_checkout_holds_just_the_commits_regular_files(shop):
    for commit, names in ((shop.buggy, ["old"]), (shop.fixed, []), (shop.buggy, ["old"])):
        with shop.field.checkout(Revision("acme/shop", commit)) as project:
            listed = sorted(path.name for path in project.folder.iterdir())
            assert listed == [*names, "requirements.txt", "shop.py"]
            assert ("add_up" in (project.folder / "shop.py").read_text()) is bool(names)


def test_a_commit_does_not_differ_from_itself(shop):
    output = shop.run("compare", "HEAD", "HEAD", "--select", "unknown-member")
    assert "first: 1 -> 1 of 2 defects found; 0 lost, 0 gained" in output
    assert "No findings differ." in output


def test_a_version_without_a_rule_loses_its_defects(shop, tmp_path, capsys):
    for name in ("smellscan", "rules"):
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    (tmp_path / "smellscan" / "rules" / "api" / "unknown_member.py").unlink()
    tools = [Tool(shop.folder / "corpus" / "cache"), Tool(tmp_path / "cache", tmp_path)]
    defects = read_sets(shop.tables, [], "member")["first"]
    compare_defects(shop.field, tools, "first", defects)
    compare_defects(shop.field, tools[::-1], "held-out", defects)
    assert [line for line in capsys.readouterr().out.splitlines() if line] == [
        f"lost acme/shop@{shop.buggy[:10]} shop.py:4 member: invented",
        "first: 1 -> 0 of 1 defects found; 1 lost, 0 gained",
        "held-out: 0 -> 1 of 1 defects found; 0 lost, 1 gained",
    ]


def test_renames_counts_the_uses_that_are_reported(tmp_path):
    shop = Shop(tmp_path)
    source = """
        class Till:
            def add_up(self): ...

        def close(other):
            Till().add_up()
            return other.add_up(), "add_up"
    """
    files = {"till.py": source, "tests/test_till.py": "from till import Till\nTill().add_up()"}
    commit = commit_all(write_project(tmp_path / "work", files))
    git(tmp_path, "clone", "--bare", tmp_path / "work", "later/acme+shop/repo")

    def run(line, status=0):
        row = f"acme/shop {commit} first method add_up till.py {line}"
        rows = table("repo commit draw kind name file line", row)
        write_project(shop.tables, {"renames.tsv": rows})
        return shop.run("renames", clones="later", status=status)

    output = run(2)
    assert output.splitlines()[0] == "missed: acme/shop till.py:6 method add_up"
    assert "|acme/shop,method|1of2|0of0|" in output.replace(" ", "").split()
    assert "till.py:99 does not define `add_up`" in run(99, status=1)
