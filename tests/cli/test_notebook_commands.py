"""Reports, fixes and hooks for notebooks, through the command."""

import json

import pytest
from notebooks import SAVINGS, SECRET_OUTPUT, cell, document, notebook
from support import commit_all, git, run_smellscan, write_project

from smellscan.cli.check import FORMATS

CELLS = (cell("# Café", "markdown"), "import json", 'x = 1\r\nprint("é😀\\t", json.parse(x))\n')
TOKEN = "ghp_" + "a1B2" * 9


def test_places_are_those_of_the_saved_file(tmp_path):
    files = {f"{name}.ipynb": save(document(*CELLS)) for name, save in SAVINGS.items()}
    report = run_smellscan("--format", "sarif", cwd=write_project(tmp_path, files)).stdout
    results = json.loads(report)["runs"][0]["results"]
    assert len(results) == len(files)
    for result in results:
        place = result["locations"][0]["physicalLocation"]
        text, at = files[place["artifactLocation"]["uri"]].decode("utf-8-sig"), place["region"]
        line = text.split("\n")[at["startLine"] - 1]
        assert line[at["startColumn"] - 1 : at["endColumn"] - 1] == "parse"
        assert "(cell 3, line 2)" in result["message"]["text"]


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_names_the_cell_and_shows_no_output_or_secret(tmp_path, name):
    data = notebook("import json", f"%env GH={TOKEN}\njson.parse('{TOKEN}')")
    write_project(
        tmp_path, {"n.ipynb": data, "damaged.ipynb": SAVINGS["minified"](document("1"))[:-9]}
    )
    report = run_smellscan("--format", name, cwd=tmp_path).stdout
    assert SECRET_OUTPUT not in report
    assert TOKEN not in report
    line = next(at for at, text in enumerate(data.split(b"\n"), 1) if b"json.parse" in text)
    if name == "json":
        at = json.loads(report)["findings"][1]["location"]
        cell_range = {"line": 2, "column": 6, "end_line": 2, "end_column": 11}
        assert (at["line"], at["cell"]) == (line, {"number": 2, **cell_range})
        return
    expected = {
        "text": ["n.ipynb:cell 2:2:6", "2 | json.parse('ghp_****"],
        "github": [f"line={line},", "n.ipynb:cell 2:2:6"],
        "gitlab": [f'"begin": {line},', "(cell 2, line 2)"],
        "sarif": [f'"startLine": {line}', "(cell 2, line 2)"],
        "html": ['"cell":{"number":2,'],
    }
    for text in expected.get(name, ["n.ipynb:cell 2:2:6"]):
        assert text in report


def test_fixes_change_nothing_but_the_code(tmp_path):
    before = (
        "%%time\n# Set up\nx = '😀'\n!ls",
        "import json\nprint('é', json.laods(x), math.pi)",
        "%time json.dupms(x)",
    )
    after = (
        before[0],
        "import json\nimport math\nprint('é', json.loads(x), math.pi)",
        "%time json.dumps(x)",
    )
    files = {f"{name}.ipynb": save(document(*before)) for name, save in SAVINGS.items()}
    files["first.ipynb"] = notebook("%%time\n# Set up\nprint(math.pi)")
    done = run_smellscan("--unsafe-fixes", cwd=write_project(tmp_path, files))
    assert done.returncode == 0, done.stdout + done.stderr
    for name, save in SAVINGS.items():
        assert (tmp_path / f"{name}.ipynb").read_bytes() == save(document(*after)), name
    first = notebook("%%time\nimport math\n\n# Set up\nprint(math.pi)")
    assert (tmp_path / "first.ipynb").read_bytes() == first


def test_a_dry_run_quotes_no_output_and_git_applies_it(tmp_path):
    before, after = (("import json", f"json.{name}('1')", "x = 1") for name in ("laods", "loads"))
    files = {f"{name}.ipynb": save(document(*before)) for name, save in SAVINGS.items()}
    files["bare.ipynb"] = SAVINGS["minified"](document(*(cell(at, outputs=[]) for at in before)))
    commit_all(write_project(tmp_path, files))
    done = run_smellscan("--unsafe-fixes", "--dry-run", "--output", "fixes.diff", cwd=tmp_path)
    assert SECRET_OUTPUT.encode() not in (tmp_path / "fixes.diff").read_bytes()
    assert "minified.ipynb: would be fixed, but is left out of the diff" in done.stderr
    git(tmp_path, "apply", "fixes.diff")
    for name, save in SAVINGS.items():
        cells = before if name == "minified" else after
        assert (tmp_path / f"{name}.ipynb").read_bytes() == save(document(*cells)), name
    assert b"json.loads" in (tmp_path / "bare.ipynb").read_bytes()


def test_a_commit_is_judged_by_the_staged_notebook(tmp_path):
    commit_all(write_project(tmp_path, {"n.ipynb": notebook("import json\njson.old")}))
    write_project(tmp_path, {"n.ipynb": notebook("json.new", "import json\njson.old")})
    git(tmp_path, "add", "n.ipynb")
    write_project(tmp_path, {"n.ipynb": notebook("x = 1")})
    env = {"PRE_COMMIT": "1", "GIT_INDEX_FILE": ".git/index"}
    [line] = run_smellscan("--format", "concise", cwd=tmp_path, env=env).stdout.splitlines()
    assert line.startswith("n.ipynb:cell 1:1:6: error[unknown-member]")


def test_an_agent_hears_again_of_the_notebook_that_it_edited(tmp_path):
    commit_all(write_project(tmp_path, {"pyproject.toml": ""}))
    write_project(tmp_path, {"n.ipynb": notebook("import json", "json.parse(1)")})
    event = {"hook_event_name": "PostToolUse", "session_id": "a", "cwd": str(tmp_path)}
    event["tool_input"] = {"notebook_path": str(tmp_path / "n.ipynb")}
    for _ in range(2):
        done = run_smellscan(
            "hook", "claude", input=json.dumps(event), env={"CLAUDE_PROJECT_DIR": ""}
        )
        assert "n.ipynb:cell 2:1:6" in done.stdout


def test_a_bare_name_is_undefined_unless_it_may_be_a_magic(tmp_path):
    faulty = {
        "alone": ["totals"],
        "last": ["x = 1\ntotals"],
        "magic-needs-its-own-cell": ["x = 1\ndirs"],
        "reloading": ["%load_ext autoreload", "totals"],
    }
    sound = {
        "bound": ["totals", "totals = 1"],
        "built-in": ["pwd", "ls", "dirs", "connect_info", "exit"],
        "extension": ["%load_ext watermark", "watermark"],
        "alias": ["%alias today date", "today"],
        "probe": ["try:\n    totals\nexcept Exception:\n    pass"],
        "tagged": [cell("totals", metadata={"tags": ["raises-exception"]})],
    }
    files = {f"{name}.ipynb": notebook(*cells) for name, cells in (faulty | sound).items()}
    options = ("--select", "undefined-name", "--format", "json")
    report = json.loads(run_smellscan(*options, cwd=write_project(tmp_path, files)).stdout)
    found = [(one["location"]["path"], one["level"]) for one in report["findings"]]
    assert found == [(f"{name}.ipynb", "error") for name in faulty]
