"""The formats, over hand-made results."""

import gzip
import json
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from msgspec.structs import replace

from smellscan.cli.check import FORMATS
from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.repair import AddImport, Repair, Replace, Wrap
from smellscan.core.result import Coverage, Graph, ScanResult
from smellscan.core.rule_info import RuleInfo
from smellscan.report import agent, sarif
from smellscan.report.display import Display, display_in_folder, display_in_repository
from smellscan.report.formats import render
from smellscan.report.frames import excerpt
from smellscan.report.graph import render_graph, restricted
from smellscan.report.stats import render_stats
from smellscan.report.wording import reproduce_command

SOURCE = ["cart = []", "cart.push(item)"]
HERE = Location("shop/cart.py", 2, 6, 2, 10)
ORIGIN = Location("shop/cart.py", 1, 8, 1, 10)
RULE = RuleInfo(
    name="unknown-member",
    family="api",
    level=Level.ERROR,
    summary="A member that is not there.",
    page="# unknown-member\n\nA member that is not there.",
)
FINDING = Finding(
    rule="unknown-member",
    level=Level.ERROR,
    message="`list` has no `push`",
    location=HERE,
    evidence=(Evidence("`cart` is a list", ORIGIN),),
    help="use `append`",
    reproduce="[].push",
    fingerprint="abc",
)


def result_of(*findings, source=SOURCE, rules=(RULE,), **fields):
    return ScanResult(
        root=Path("."),
        findings=findings,
        rules=rules,
        environment="Python 3.12 in .venv",
        line_counts={"shop/cart.py": 2},
        source_lines=lambda path: source,
        **fields,
    )


def report(format_name, *findings, display=None, **fields):
    return render(format_name, result_of(*findings, **fields), display or Display())


def sarif_run(*findings, **fields):
    return json.loads(report("sarif", *findings, **fields))["runs"][0]


def test_text_shows_the_code_the_proof_and_the_environment():
    assert report("text", FINDING).splitlines() == [
        "error[unknown-member]: `list` has no `push`",
        " --> shop/cart.py:2:6",
        "2 | cart.push(item)",
        "  |      ^^^^",
        "  = `cart` is a list (shop/cart.py:1)",
        "  help: use `append`",
        '  reproduce: python -c "[].push"',
        "",
        "1 error in 1 file (2 lines). Environment: Python 3.12 in .venv",
    ]


def test_text_puts_errors_last_and_gives_a_note_one_line():
    warning, note = (replace(FINDING, level=level) for level in (Level.WARNING, Level.NOTE))
    text = report("text", FINDING, warning, note)
    assert text.startswith("shop/cart.py:2:6: note[unknown-member]: `list` has no `push`\n\nwarn")
    assert text.index("warning[") < text.index("error[")


@pytest.mark.parametrize(
    ("line", "column", "indent"),
    [("\tx.push", 4, 6), ("'日本'.push", 6, 7), ("'e\u0301'.push", 6, 4), ("'\x1b'.push", 5, 7)],
)
def test_carets_stand_under_the_range(line, column, indent):
    assert excerpt(line, Location("a.py", 1, column, 1, column + 4))[1] == " " * indent + "^^^^"


def test_a_long_line_is_cut_around_the_range():
    code, carets = excerpt("a" * 5000 + "push" + "b" * 5000, Location("a.py", 1, 5001, 1, 5005))
    assert len(code) < 200
    assert code[carets.index("^") : len(carets)] == "push"


@pytest.mark.parametrize("text", ["plain", '"', "$HOME", "`id`", "it's", "back\\slash", "a!b"])
def test_a_reproduction_survives_the_shell(text):
    command = reproduce_command(f"print({text!r})")
    command = shlex.quote(sys.executable) + command.removeprefix("python")
    done = subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=True)
    assert done.stdout == text + "\n"


@pytest.mark.parametrize("name", [name for name in FORMATS if name != "html"])
def test_scanned_text_stays_inert(name):
    text = "::stop-commands::x\x1b[2J\x9b\x7f\u202e\r\n::error::y ##[error]z ##vso[a]\udc80"
    place = Location(text + ".py", 1, 1, 1, 3)
    step = (Evidence(text, place),)
    finding = replace(
        FINDING,
        message=text,
        location=place,
        evidence=step,
        trace=step,
        help=text,
        reproduce=text,
        repair=Repair(text, (Replace(place, text),)),
    )
    output = report(name, finding, source=[text])
    assert output.replace("\n", "").isprintable()
    assert "##[" not in output and "##vso[" not in output
    commands = [line for line in output.splitlines() if line.lstrip().startswith("::")]
    assert len(commands) == (name == "github")
    if name == "json":
        assert json.loads(output)["findings"][0]["message"] == text


def test_json_keeps_its_promise():
    finding = replace(FINDING, symbol="add", repair=Repair("Use `append`", (), safe=True))
    place = {"path": "shop/cart.py", "line": 2, "column": 6, "end_line": 2, "end_column": 10}
    origin = place | {"line": 1, "column": 8, "end_line": 1}
    assert json.loads(report("json", finding, display=Display("elsewhere"))) == {
        "version": 1,
        "files": 1,
        "lines": 2,
        "environment": "Python 3.12 in .venv",
        "sub_projects": [],
        "left_out": {},
        "hidden": 0,
        "failures": [],
        "notices": [],
        "findings": [
            {
                "rule": "unknown-member",
                "level": "error",
                "message": "`list` has no `push`",
                "location": place,
                "symbol": "add",
                "evidence": [{"text": "`cart` is a list", "location": origin}],
                "trace": [],
                "help": "use `append`",
                "reproduce": "[].push",
                "confirmed": False,
                "fix": {"title": "Use `append`", "safe": True},
                "size": 0,
                "parts": [],
                "groups": [],
                "fingerprint": "abc",
            }
        ],
    }


def test_sarif_holds_what_github_requires():
    first_column = Location("my shop/caf\u00e9#1.py", 1, 1, 1, 2)
    run = sarif_run(
        replace(FINDING, level=Level.WARNING, location=first_column),
        rules=(replace(RULE, security_severity=8.8),),
        display=Display("services/shop"),
    )
    (rule,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert rule["help"] == {"text": RULE.page, "markdown": RULE.page}
    assert rule["properties"]["security-severity"] == "8.8"
    assert run["columnKind"] == "unicodeCodePoints"
    assert (result["level"], result["ruleIndex"]) == ("warning", 0)
    assert result["partialFingerprints"] == {"smellscan/v1": "abc"}
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "services/shop/my%20shop/caf%C3%A9%231.py"},
        "region": {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2},
    }


def test_sarif_without_findings_still_lists_rules_and_results():
    run = sarif_run(rules=())
    assert (run["results"], run["tool"]["driver"]["rules"]) == ([], [])


def test_sarif_links_evidence_and_nothing_else():
    steps = (Evidence("no place"), Evidence("here", replace(ORIGIN, path="[id].py")))
    (result,) = sarif_run(replace(FINDING, message="`t[k](9)` of {0}", evidence=steps))["results"]
    text = result["message"]["text"]
    assert text.startswith("`t\\[k\\](9)` of {{0}}.\n")
    assert "([\\[id\\].py:1](1))" in text
    assert re.findall(r"(?<!\\)\]\((\d+)\)", text) == ["1"]
    assert [related["id"] for related in result["relatedLocations"]] == [1]


def test_sarif_turns_a_trace_into_a_flow_that_ends_at_the_finding():
    steps = (Evidence("step", ORIGIN),) * 2000
    (result,) = sarif_run(replace(FINDING, trace=steps, evidence=steps))["results"]
    flow = result["codeFlows"][0]["threadFlows"][0]["locations"]
    assert (len(flow), len(result["relatedLocations"])) == (1000, 100)
    assert flow[-1]["location"]["physicalLocation"] == result["locations"][0]["physicalLocation"]


@pytest.mark.parametrize(("limit", "value"), [("MAX_RESULTS", 50), ("MAX_GZIPPED_BYTES", 10_000)])
def test_sarif_drops_the_least_severe_and_says_so(monkeypatch, limit, value):
    monkeypatch.setattr(sarif, limit, value)
    noise = random.Random(0)
    notes = [
        replace(FINDING, level=Level.NOTE, message=noise.randbytes(100).hex()) for _ in range(200)
    ]
    notices = []
    text = report("sarif", *notes, FINDING, display=Display(notify=notices.append))
    run = json.loads(text)["runs"][0]
    levels = [result["level"] for result in run["results"]]
    assert "error" in levels and "note" in levels
    assert len(levels) <= sarif.MAX_RESULTS
    assert len(gzip.compress(text.encode())) <= sarif.MAX_GZIPPED_BYTES
    (said,) = run["invocations"][0]["toolExecutionNotifications"]
    assert notices == [said["message"]["text"]]
    assert f"left out {201 - len(levels)} results" in notices[0]


def test_sarif_admits_a_failure():
    assert sarif_run(failures=("crash",))["invocations"][0]["executionSuccessful"] is False


def test_github_escapes_and_omits_columns_over_several_lines():
    block = replace(
        FINDING, level=Level.NOTE, location=Location("a,b:c.py", 1, 1, 3, 2), message="100%"
    )
    error, notice = report("github", block, FINDING).splitlines()
    assert error.startswith(
        "::error title=smellscan (unknown-member),file=shop/cart.py,line=2,endLine=2,col=6,"
    )
    assert "file=a%2Cb%3Ac.py,line=1,endLine=3::a,b:c.py:1:1: 100%25%0A" in notice


def test_gitlab_fingerprints_differ_and_survive_moved_lines():
    first, second = json.loads(report("gitlab", FINDING, FINDING, display=Display(".")))
    (moved,) = json.loads(report("gitlab", replace(FINDING, location=ORIGIN)))
    assert moved["fingerprint"] == first["fingerprint"] != second["fingerprint"]
    assert first["location"] == {"path": "shop/cart.py", "lines": {"begin": 2, "end": 2}}
    assert (first["check_name"], first["severity"]) == ("unknown-member", "critical")


def test_agent_report_is_capped_with_the_worst_first():
    text = report("agent", *[replace(FINDING, level=Level.NOTE)] * 500, FINDING)
    assert len(text) <= agent.MAX_CHARACTERS
    assert text.index("error[") < text.index("note[")
    assert f"Not shown: {500 - text.count('note[')} notes" in text


def test_agent_report_spells_out_the_repair():
    edits = (
        Replace(HERE, "append"),
        Wrap(ORIGIN, "deque(", ")"),
        AddImport("collections", "deque"),
    )
    assert report("agent", replace(FINDING, repair=Repair("", edits))).splitlines()[-3:] == [
        "  repair: replace `push` on line 2 with `append`",
        "  repair: replace `[]` on line 1 with `deque([])`",
        "  repair: add `from collections import deque`",
    ]


def test_stats_give_the_share_and_the_commonest_reasons():
    reasons = {f"reason {count}": count for count in range(1, 8)}
    lines = render_stats(result_of(FINDING, coverage={"calls": Coverage(72, reasons)})).splitlines()
    assert [" ".join(line.split()) for line in (*lines[1:4], lines[-1])] == [
        "1 unknown-member",
        "calls: checked 72 of 100 (72.0%); not checked:",
        "7 reason 7",
        "3 other reasons",
    ]


def test_graph_formats_quote_names():
    graph = Graph({'a"b.__init__': "a.py", "os": ""}, (('a"b.__init__', "os"),))
    assert json.loads(render_graph(graph, "json"))["edges"] == [
        {"from": 'a"b.__init__', "to": "os"}
    ]
    assert '  "a\\"b.__init__" -> "os";' in render_graph(graph, "dot").splitlines()
    assert render_graph(graph, "mermaid").splitlines()[1:] == [
        '  n0["a#34;b.#95;_init#95;_"]',
        '  n1(["os"])',
        "  n0 --> n1",
    ]


def test_a_graph_is_restricted_to_a_folder():
    graph = Graph({"a.x": "a/x.py", "ab": "ab.py", "c": "c.py"}, (("a.x", "c"), ("ab", "c")))
    assert restricted(graph, "a") == Graph({"a.x": "a/x.py", "c": "c.py"}, (("a.x", "c"),))


def test_paths_are_named_for_their_reader(tmp_path):
    project = tmp_path / "repository" / "shop"
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    assert display_in_repository(project).path("src/a.py") == "shop/src/a.py"
    assert display_in_folder(project, project / "src").path("src/a.py") == "a.py"
    assert display_in_folder(project, project / "src").path("b.py") == "../b.py"
    assert display_in_folder(project, tmp_path / "other").path("b.py") == f"{project}/b.py"
