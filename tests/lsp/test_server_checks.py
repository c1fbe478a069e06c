"""The server's checks, where a test over the protocol would depend on timing."""

import pytest
from pygls.workspace import PositionCodec
from support import write_project

from smellscan.lsp.diagnostics import Client
from smellscan.lsp.drafts import Document
from smellscan.lsp.workspace import EditorState, Outdated, Workspace


def test_check_that_gave_way_is_finished_by_the_next(tmp_path):
    callers = {f"use{number}.py": "import prices\nprices.total()\n" for number in range(3)}
    write_project(tmp_path, {"pyproject.toml": "", "prices.py": "def total(): pass\n", **callers})
    shown = {}
    client = Client(PositionCodec(), shows_related=True, checks_versions=True, shows_markdown=True)
    workspace = Workspace(client, lambda report: shown.update({report.uri: report}), print)
    folders, uri = [tmp_path.as_uri()], (tmp_path / "prices.py").as_uri()
    workspace.check(EditorState(folders, [], [], is_only_edits=False))

    emptied = [Document(uri, 1, "")]
    with pytest.raises(Outdated):
        workspace.check(EditorState(folders, emptied, [uri], True, is_outdated=lambda: bool(shown)))
    assert list(shown) == [uri]

    workspace.check(EditorState(folders, emptied, [], is_only_edits=False))
    for name in callers:
        assert [one.code for one in shown[(tmp_path / name).as_uri()].diagnostics] == [
            "unknown-member"
        ]
