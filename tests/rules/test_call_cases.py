"""The rules about calls against the real libraries: what they report fails, and the rest works."""

import re

import pytest
from real_calls import python, raising_lines
from support import REPOSITORY, make_environment, run_smellscan, scan_project, write_project

CASE_FILES = [
    path
    for rule in ("bad-call", "invalid-option")
    for path in sorted((REPOSITORY / "fixtures" / "api" / rule).glob("*.py"))
    if "\nCASES = [" in path.read_text()
]


def test_exactly_the_marked_cases_raise(tmp_path):
    raising = raising_lines(CASE_FILES, tmp_path)
    for path in CASE_FILES:
        lines = path.read_text().splitlines()
        marked = {number for number, line in enumerate(lines, 1) if "# expect:" in line}
        assert marked and [lines[number - 1] for number in marked ^ raising[path]] == []


def test_reproductions_raise_type_error(tmp_path):
    names = ("standard_library.py", "web_libraries.py")
    files = {path.name: path.read_text() for path in CASE_FILES if path.name in names}
    findings = scan_project(write_project(tmp_path / "project", files), ["bad-call"]).findings
    lines = sorted({one.reproduce for one in findings} - {""})
    script = "".join(f"try:\n {line}\nexcept TypeError as e:\n print(e)\n" for line in lines)
    done = python("-c", script, cwd=tmp_path)
    errors = done.stdout.splitlines()
    assert len(errors) == len(lines) > 40, done.stderr
    assert all("argument" in error for error in errors)


def one_finding(tmp_path, source):
    (finding,) = scan_project(write_project(tmp_path, {"a.py": source}), ["bad-call"]).findings
    return finding


def test_evidence_follows_the_chain_to_the_signature_and_the_handler(tmp_path):
    finding = one_finding(
        tmp_path,
        "def send(to, urgent=False): ...\n"
        "def relay(to, **options):\n"
        "    send(to, **options)\n"
        "try:\n"
        "    relay('a', urgnt=True)\n"
        "except Exception:\n"
        "    pass\n",
    )
    assert finding.message == "`relay` passes `urgnt` on to `send`, which does not take it"
    assert [(one.text, one.location.line) for one in finding.evidence] == [
        ("`relay` passes it on in `send(to, **options)`", 3),
        ("the signature is `send(to, urgent=...)`", 1),
        ("`except Exception` would hide this failure", 6),
    ]
    assert finding.help == "did you mean `urgent`?"
    assert not finding.repair.safe


def test_a_documented_rename_is_a_safe_repair(tmp_path):
    source = "from sklearn.preprocessing import OneHotEncoder\nOneHotEncoder(sparse=False)\n"
    repair = one_finding(tmp_path, source).repair
    (edit,) = repair.edits
    assert repair.safe and edit.text == "sparse_output"
    assert (edit.location.column, edit.location.end_column) == (15, 21)


@pytest.mark.parametrize(
    ("extra", "keyword", "level"),
    [("ignore", "names", "warning"), ("ignore", "title", "note"), ("forbid", "title", "error")],
)
def test_the_level_follows_what_pydantic_does(tmp_path, extra, keyword, level):
    source = (
        "import pydantic\n"
        f"class User(pydantic.BaseModel, extra={extra!r}):\n"
        "    name: str = ''\n"
        f"User({keyword}='a')\n"
    )
    assert one_finding(tmp_path, source).level == level


def test_an_unenforced_literal_of_the_project_is_a_warning(tmp_path):
    files = {
        "a.py": "from typing import Literal\ndef fit(how: Literal['fast', 'exact']): ...\n",
        "b.py": "from a import fit\nfit('exakt')\n",
    }
    (finding,) = scan_project(write_project(tmp_path, files), ["invalid-option"]).findings
    assert (finding.level, finding.help) == ("warning", "did you mean `'exact'`?")


def test_a_plug_in_that_the_project_does_not_import_may_register_a_value(tmp_path):
    packages = {
        "charts/__init__.py": "def draw(palette): ...\ndef register(name): ...\n",
        "charts-1.dist-info/METADATA": "Name: charts\nVersion: 1\n",
        "charts-1.dist-info/RECORD": "charts/__init__.py,,\n",
        "seas/__init__.py": "import charts, os\ncharts.register('lagoon')\n"
        "for name in os.listdir():\n    charts.register(f'sea_{name}')\n",
        "seas-1.dist-info/METADATA": "Name: seas\nVersion: 1\nRequires-Dist: charts\n",
        "seas-1.dist-info/RECORD": "seas/__init__.py,,\n",
    }
    files = {
        "pyproject.toml": "[[tool.smellscan.knowledge.options.options]]\n"
        "functions = ['charts.draw']\nparameters = ['palette']\nvalues = ['grey']\n"
        "extended-by = ['register']\n",
        "a.py": "from charts import draw\ndraw('lagoon')\ndraw('sea_deep')\ndraw('desert')\n",
    }
    environment = make_environment(tmp_path / "env", packages)
    project = write_project(tmp_path / "project", files)
    findings = scan_project(project, ["invalid-option"], python=environment).findings
    assert [finding.location.line for finding in findings] == [4]


def test_a_keyword_that_only_some_paths_spread_is_a_warning(tmp_path):
    finding = one_finding(
        tmp_path,
        "def send(to): ...\n"
        "def relay(urgent):\n"
        "    options = {'to': 'a'}\n"
        "    if urgent:\n"
        "        options['urgent'] = True\n"
        "    send(**options)\n",
    )
    assert (finding.level, finding.evidence[0].location.line) == ("warning", 5)


def test_the_model_of_boto3_is_not_loaded_for_other_projects(tmp_path):
    write_project(tmp_path, {"a.py": "import json\njson.dumps(1, pretty='yes')\njson.dumbs\n"})
    timed = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_smellscan("check", "--no-cache", "--jobs", "1", cwd=tmp_path, env=timed)
    assert "bad-call" in done.stdout
    assert set(re.findall(r"frameworks\.boto3\.(\w+)", done.stderr)) == {"table"}
