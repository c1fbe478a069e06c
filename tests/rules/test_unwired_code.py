"""`unwired-code` in changes, in cached scans and in an agent's hook."""

import json
import random

import pytest
from support import REPOSITORY, commit_all, read_project, run_smellscan, scan_project, write_project
from test_invariance import findings_of, places, recommented, renamed

RULE = "unwired-code"
CASES = REPOSITORY / "fixtures" / "wiring" / RULE
MAIN = "from shop import orders\n\nif __name__ == '__main__':\n    orders.place()\n"
ORDERS = "def place():\n    return 1\n"
REFUND = "def refund(order):\n    return order\n"
SETTINGS = f"select = ['{RULE}']\n[rules.{RULE}]\nmin-statements = 1\n"


@pytest.fixture
def project(tmp_path):
    files = {"shop/__init__.py": "", "shop/main.py": MAIN, "shop/orders.py": ORDERS}
    folder = write_project(tmp_path / "project", files | {"smellscan.toml": SETTINGS})
    commit_all(folder)
    return folder


def scan(project, *arguments, after=None):
    write_project(project, after or {})
    done = run_smellscan("--format", "json", *arguments, cwd=project)
    assert done.returncode < 2, done.stderr
    return json.loads(done.stdout)["findings"]


def test_it_is_a_warning_only_in_the_change_that_adds_it(project):
    [note] = scan(project, after={"shop/orders.py": ORDERS + REFUND})
    [warning] = scan(project, "--diff", "HEAD")
    assert (note["level"], warning["level"]) == ("note", "warning")
    assert note["fingerprint"] == warning["fingerprint"]
    commit_all(project)
    grown = REFUND.replace("return", "print(order)\n    return") + ORDERS
    assert scan(project, "--diff", "HEAD", after={"shop/orders.py": grown}) == []


def test_a_level_in_the_settings_holds_in_a_change_too(project):
    write_project(project, {"smellscan.toml": SETTINGS + "level = 'note'\n"})
    commit_all(project)
    [found] = scan(project, "--diff", "HEAD", after={"shop/orders.py": ORDERS + REFUND})
    assert found["level"] == "note"


def test_a_change_that_drops_the_last_caller_is_warned(project):
    [warning] = scan(project, "--diff", "HEAD", after={"shop/main.py": MAIN.replace("place", "x")})
    assert (warning["level"], warning["message"]) == ("warning", "Nothing uses `place`")


@pytest.mark.parametrize(
    "wiring",
    [
        {"shop/__main__.py": "from . import refunds\n\nrefunds.refund(1)\n"},
        {"deploy/cron.yml": "run: shop.refunds:refund\n"},
        {"shop/broken.py": "from shop.refunds import refund\n\ndef (\n"},
    ],
)
def test_a_cached_scan_follows_other_files(project, wiring):
    assert len(scan(project, after={"shop/refunds.py": REFUND})) == 1
    assert [found for found in scan(project, after=wiring) if found["rule"] == RULE] == []
    assert len(scan(project, after=dict.fromkeys(wiring))) == 1


def test_a_hook_waits_for_the_main_agent_to_end_its_turn(project):
    def reply(name, **fields):
        event = {"hook_event_name": name, "session_id": "one", "cwd": str(project), **fields}
        env = {"CLAUDE_PROJECT_DIR": ""}
        done = run_smellscan("hook", "claude", cwd=project, input=json.dumps(event), env=env)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert reply("SessionStart") == reply("SubagentStart", agent_id="writer") == {}
    write_project(project, {"shop/orders.py": ORDERS + REFUND})
    edit = {"file_path": str(project / "shop/orders.py")}
    assert reply("PostToolUse", tool_input=edit, agent_id="writer") == {}
    assert reply("SubagentStop", agent_id="writer") == reply("PostToolUse", tool_input=edit) == {}
    assert "Nothing uses `refund`" in reply("Stop")["reason"]
    write_project(project, {"shop/main.py": MAIN + "    orders.refund(1)\n"})
    assert reply("Stop") == {}


def test_an_island_is_listed_whole(tmp_path):
    files = read_project(CASES / "islands")
    findings = scan_project(write_project(tmp_path, files), [RULE]).findings
    company = {found.message: found.evidence[0].text for found in findings}
    assert company["Nothing uses `export`"].startswith("with `_rows`, which")
    assert company["Nothing imports the module `tool.legacy`"].startswith("with `tool.parsing`, ")


@pytest.mark.parametrize("case", sorted(CASES.iterdir()), ids=lambda case: case.name)
def test_renames_and_comments_change_no_finding(case, tmp_path):
    files, rng = read_project(case), random.Random(case.name)
    edited = recommented(renamed(files, [], rng), [], rng)
    before = places(findings_of(RULE, tmp_path / "before" / "project", files))
    assert before and places(findings_of(RULE, tmp_path / "after" / "project", edited)) == before
