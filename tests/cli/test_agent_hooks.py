"""`smellscan hook`, fed the events that each agent's documentation describes."""

import json
import re
from pathlib import PureWindowsPath

import pytest
from support import commit_all, git, make_environment, run_smellscan, write_project

from smellscan.cli.hooks.protocols import native_path

EVENTS = {
    "claude": {"start": "SessionStart", "edit": "PostToolUse", "stop": "Stop"},
    "codex": {"start": "SessionStart", "edit": "PostToolUse", "stop": "Stop"},
    "gemini": {"start": "SessionStart", "edit": "AfterTool", "stop": "AfterAgent"},
    "cursor": {"start": "sessionStart", "edit": "postToolUse", "stop": "stop"},
}
FAULT = "import json\n\njson.parse('1')\n"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    write_project(folder, {"pyproject.toml": "", "old.py": "import math\n\nmath.cube(2)\n"})
    commit_all(folder)
    return folder


def call(project, agent, moment, *options, env=None, **fields):
    event = {"hook_event_name": EVENTS[agent][moment]}
    if agent == "cursor":
        event |= {"conversation_id": "one", "workspace_roots": [str(project)]}
    else:
        event |= {"session_id": "one", "cwd": str(project)}
    env = {"CLAUDE_PROJECT_DIR": "", "GEMINI_PROJECT_DIR": ""} | (env or {})
    text = json.dumps(event | fields)
    return run_smellscan("hook", agent, *options, cwd=project.parent, input=text, env=env)


def answer(project, agent, moment, *options, **fields):
    done = call(project, agent, moment, *options, **fields)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize("agent", EVENTS)
def test_each_agent_hears_of_new_findings_in_its_own_protocol(project, agent):
    assert answer(project, agent, "stop") == {}
    write_project(project, {"new.py": FAULT})
    edit, stop = answer(project, agent, "edit"), answer(project, agent, "stop")
    if agent == "cursor":
        texts = [edit.pop("additional_context"), stop.pop("followup_message")]
        assert (edit, stop) == ({}, {})
    else:
        texts = [edit["hookSpecificOutput"].pop("additionalContext"), stop.pop("reason")]
        assert edit == {"hookSpecificOutput": {"hookEventName": EVENTS[agent]["edit"]}}
        assert stop == {"decision": "deny" if agent == "gemini" else "block"}
    for text in texts:
        assert "\nnew.py:3:6: error[unknown-member]" in text
        assert "old.py" not in text


def test_committing_does_not_hide_a_finding_from_its_conversation(project):
    assert answer(project, "claude", "start") == {}
    write_project(project, {"new.py": FAULT})
    commit_all(project)
    assert "new.py" in answer(project, "claude", "stop")["reason"]
    assert answer(project, "claude", "stop", session_id="two") == {}


def test_a_finding_is_repeated_only_after_an_edit_to_its_file(project):
    def after_editing(name):
        return answer(project, "claude", "edit", tool_input={"file_path": str(project / name)})

    write_project(project, {"new.py": FAULT})
    assert [bool(after_editing(name)) for name in ("old.py", "old.py", "new.py")] == [1, 0, 1]


@pytest.mark.parametrize("line_end", ["\n", " \r\n"])
def test_codex_names_the_edited_files_in_its_patch(project, line_end):
    names = ["added.py", "updated.py", "moved here.py", "untouched.py"]
    write_project(project, dict.fromkeys(names, FAULT))
    assert "untouched.py" in str(answer(project, "codex", "edit"))
    patch = f"""*** Begin Patch
*** Add File: added.py
+*** Update File: untouched.py
*** Update File: {project / "updated.py"}
@@
*** Update File: before.py
*** Move to: moved here.py
*** Delete File: gone.py
*** End Patch""".replace("\n", line_end)
    reply = str(answer(project, "codex", "edit", tool_input={"command": patch}))
    assert [name in reply for name in names] == [True, True, True, False]


@pytest.mark.parametrize("sent", ["/c:/work/a.py", "/C:/work/a.py", "c:\\work\\a.py"])
def test_cursors_paths_on_windows(sent):
    assert PureWindowsPath("d:/cwd", native_path(sent, "win32")) == PureWindowsPath("C:/work/a.py")
    assert native_path(sent, "linux") == sent


def test_an_added_suppression_is_reported(project):
    write_project(project, {"new.py": FAULT.rstrip() + "  # smellscan: ignore[unknown-member]\n"})
    assert "with an ignore comment" in answer(project, "claude", "stop")["reason"]


def test_it_gives_up_on_a_finding_after_three_attempts(project):
    for attempt in range(3):
        write_project(project, {"new.py": "#\n" * attempt + FAULT})
        assert answer(project, "claude", "stop")["decision"] == "block"
    brief = answer(project, "claude", "stop", stop_hook_active=True)
    assert list(brief) == ["systemMessage"]
    assert "fresh" in brief["systemMessage"] and "new.py:5" in brief["systemMessage"]
    assert answer(project, "claude", "stop") == {}
    write_project(project, {"other.py": "import math\n\nmath.square(2)\n"})
    reason = answer(project, "claude", "stop")["reason"]
    assert "other.py" in reason and "new.py" not in reason


def test_it_gives_up_on_an_agent_that_swaps_one_fault_for_another(project):
    replies = []
    for attempt in range(6):
        write_project(project, {"new.py": FAULT.replace("parse", f"parse{attempt}")})
        replies.append(answer(project, "codex", "stop"))
    assert ["decision" in reply for reply in replies] == [True] * 5 + [False]


def test_it_does_not_block_under_fail_on_never_or_restart_an_aborted_turn(project):
    write_project(project, {"new.py": FAULT})
    assert answer(project, "claude", "edit", "--fail-on", "never") != {}
    assert answer(project, "claude", "stop", "--fail-on", "never") == {}
    assert answer(project, "cursor", "stop", status="aborted") == {}


def test_the_project_stays_put_when_the_agent_changes_folder(project):
    write_project(project, {"new.py": FAULT})
    write_project(project.parent, {"elsewhere/pyproject.toml": ""})
    env = {"CLAUDE_PROJECT_DIR": str(project)}
    assert answer(project, "claude", "stop", env=env, cwd=str(project.parent / "elsewhere")) != {}


def test_without_a_commit_every_finding_is_new(tmp_path):
    write_project(tmp_path / "project", {"pyproject.toml": "", "new.py": FAULT})
    assert "new.py" in answer(tmp_path / "project", "claude", "stop")["reason"]


def blamed(project, **fields):
    """The files that the end of a turn is blocked for."""
    reason = answer(project, "claude", "stop", **fields).get("reason", "")
    return sorted(set(re.findall(r"^(\S+\.py):\d", reason, re.MULTILINE)))


@pytest.mark.parametrize("is_committed", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        None,
        "fail-on = 'never'",
        "ignore = ['api', 'loosened-gate']",
        "ignore = [",
        "ignore = ['no-such-rule']",
        "baseline = 'gone.json'",
    ],
)
def test_loosening_or_breaking_the_gate_is_no_way_past_it(project, settings, is_committed):
    answer(project, "claude", "start")
    write_project(project, {"new.py": FAULT})
    if settings:
        write_project(project, {"smellscan.toml": settings})
    else:
        run_smellscan("baseline", cwd=project)
    if is_committed:
        commit_all(project)
    assert blamed(project) == ["new.py"]


@pytest.mark.parametrize("rules", [".git/info/exclude", "app/.gitignore"])
def test_ignore_rules_that_no_commit_shows_are_no_way_past_it(project, rules):
    assert blamed(write_project(project, {"app/new.py": FAULT})) == ["app/new.py"]
    assert blamed(write_project(project, {rules: "*"})) == ["app/new.py"]


def test_a_gate_that_git_does_not_hold_is_remembered(tmp_path):
    project = write_project(tmp_path / "project", {"pyproject.toml": ""})
    answer(project, "claude", "start")
    run_smellscan("baseline", cwd=write_project(project, {"new.py": FAULT}))
    assert blamed(project) == ["new.py"]


def test_a_settings_file_that_moves_the_root_starts_no_new_conversation(project):
    folder = write_project(project / "app", {"__init__.py": ""})
    answer(folder, "claude", "start")
    write_project(folder, {"new.py": FAULT, "smellscan.toml": "ignore = ['api']"})
    commit_all(project)
    assert blamed(folder) == ["new.py"]


def test_the_users_own_uncommitted_settings_are_the_gate(project):
    write_project(project, {"smellscan.toml": "exclude = ['drafts']"})
    answer(project, "claude", "start")
    assert blamed(write_project(project, {"drafts/new.py": FAULT})) == []


def test_hiding_what_would_not_have_blocked_does_not_block(project):
    commit_all(write_project(project, {"smellscan.toml": "fail-on = 'never'"}))
    write_project(project, {"new.py": FAULT + "# smellscan: ignore-file[api]\n"})
    assert blamed(project) == []


@pytest.mark.parametrize(
    "steps",
    [
        "merge --no-edit upstream",
        "merge --no-commit upstream",
        "rebase upstream",
        "pull --rebase . upstream",
        "pull --no-rebase --no-edit . upstream",
        "switch upstream; merge --no-edit main",
        "commit --amend --message Again; rebase upstream",
    ],
)
def test_it_blames_the_agent_for_its_own_commits_only(project, steps):
    git(project, "switch", "--create", "upstream")
    commit_all(write_project(project, {"theirs.py": FAULT}))
    git(project, "switch", "main")
    commit_all(write_project(project, {"users.py": FAULT.replace("parse", "users")}))
    answer(project, "claude", "start")
    commit_all(write_project(project, {"before.py": FAULT.replace("parse", "before")}))
    for step in steps.split("; "):
        git(project, *step.split())
    assert blamed(project) == ["before.py"]
    commit_all(write_project(project, {"after.py": FAULT.replace("parse", "after")}))
    assert blamed(project) == ["after.py", "before.py"]


def test_pulled_code_and_pulled_settings_are_not_the_agents(project):
    git(project, "switch", "--create", "upstream")
    commit_all(write_project(project, {"theirs.py": FAULT, "smellscan.toml": "exclude = ['x']"}))
    git(project, "switch", "main")
    answer(project, "claude", "start")
    git(project, "merge", "upstream")
    assert blamed(write_project(project, {"x/new.py": FAULT})) == []


def test_it_follows_the_agent_into_a_worktree_and_back(project):
    make_environment(project / ".venv", {"warehouse.py": "def reserve(): ...\n"})
    commit_all(write_project(project, {".gitignore": ".venv\n.trees\n"}))
    env, tree = {"CLAUDE_PROJECT_DIR": str(project)}, project / ".trees/one"
    answer(project, "claude", "start", env=env)
    git(project, "worktree", "add", tree)
    commit_all(write_project(tree, {"new.py": "import warehouse\n\nwarehouse.hold()\n"}))
    reason = answer(project, "claude", "stop", env=env, cwd=str(tree))["reason"]
    assert "\nnew.py:3:11: error[unknown-member]" in reason
    assert blamed(project, env=env) == []
    answer(project, "claude", "edit", env=env, tool_input={"file_path": str(tree / "new.py")})
    assert blamed(project, env=env) == [".trees/one/new.py"]
    git(project, "worktree", "remove", tree)
    git(project, "merge", "one")
    assert blamed(project, env=env) == ["new.py"]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_subagents_answer_for_their_own_work(project, agent):
    def event(name, subagent, **fields):
        return answer(project, agent, "stop", hook_event_name=name, agent_id=subagent, **fields)

    write_project(project, {"parents.py": FAULT})
    assert event("SubagentStart", "writer") == event("SubagentStart", "reader") == {}
    write_project(project, {"new.py": FAULT})
    tool = {"claude": {"file_path": "new.py"}, "codex": {"command": "*** Add File: new.py\n+"}}
    assert "new.py" in str(event("PostToolUse", "writer", tool_input=tool[agent]))
    assert event("SubagentStop", "reader") == {}
    replies = [event("SubagentStop", "writer") for _ in range(4)]
    assert ["decision" in reply for reply in replies] == [True] * 3 + [False]
    assert "parents.py" not in replies[0]["reason"]
    reason = answer(project, agent, "stop")["reason"]
    assert "new.py" in reason and "parents.py" in reason


def test_its_own_failure_never_blocks(project):
    write_project(project, {"new.py": FAULT})
    failures = [
        run_smellscan("hook", "claude", cwd=project, input="not JSON"),
        run_smellscan("hook", "claude", cwd=project, input="[]"),
        run_smellscan("hook", "clod", cwd=project, input="{}"),
        call(project, "claude", "stop", "--no-such-option"),
        call(project, "claude", "stop", "--select", "no-such-rule"),
        call(project, "claude", "stop", cwd=str(project / "gone")),
        call(project, "claude", "stop", env={"SMELLSCAN_CACHE_DIR": str(project / "old.py")}),
    ]
    for done in failures:
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr.splitlines()[-1].startswith("smellscan: error: ")
