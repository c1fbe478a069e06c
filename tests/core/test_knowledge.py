"""Users extend the knowledge tables as docs/knowledge.md says."""

import re

import pytest
from support import REPOSITORY, make_environment, places, scan_project, write_project

from smellscan.core.errors import UsageError
from smellscan.core.knowledge import Entry
from smellscan.rules.api._calls import knowledge

PAGE = (REPOSITORY / "docs" / "knowledge.md").read_text("utf-8")
CHARTS = """
    class Line:
        def set_colour(self, colour): ...
    def draw(points, **properties):
        for name in properties:
            getattr(Line(), f"set_{name}", print)(properties[name])
    def save(style, dpi=72): ...
"""
USER = """
    import charts
    charts.draw([], colour="red", label="a")
    charts.save("PNG")
    charts.draw([], shade="red")
    charts.save("gif")
    charts.save("png", resolution=300)
"""


def test_the_examples_do_what_the_page_says(tmp_path):
    python = make_environment(tmp_path / "env", {"charts.py": CHARTS})
    project = write_project(tmp_path / "project", {"a.py": USER})
    assert places(scan_project(project, python=python)) == [("a.py", 6, "bad-call")]
    examples = "".join(re.findall(r"```toml\n(.*?)```", PAGE, re.DOTALL))
    result = scan_project(write_project(project, {"pyproject.toml": examples}), python=python)
    assert [one[1:] for one in places(result)] == [
        (4, "bad-call"),
        (5, "invalid-option"),
        (6, "bad-call"),
    ]
    assert "dpi" in result.findings[-1].help


def test_the_page_has_every_table_and_every_field_of_the_keyword_tables():
    names = {path.stem for path in (REPOSITORY / "rules" / "knowledge").glob("*.toml")}
    for shape in vars(knowledge).values():
        if isinstance(shape, type) and issubclass(shape, Entry):
            names.update(shape.__struct_encode_fields__)
    assert names - set(re.findall(r"`([\w-]+)`", PAGE)) == set()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[knowledge.sql]\nsanitizer-words = '('", r"regular expression.*\.sanitizer-words`"),
        ("[knowledge.caches]\nplumbing = '('", r"regular expression.*\.plumbing`"),
        ("[knowledge.secrets.kinds]\npin = '*pin'", r"regular expression.*\.kinds"),
        ("[[knowledge.calls.consumers]]\nfunctions = ['a']", r"`reason`.*\.consumers\[0\]`"),
    ],
)
def test_a_wrong_entry_is_refused_with_its_place(tmp_path, text, cause):
    with pytest.raises(UsageError, match=cause):
        scan_project(write_project(tmp_path, {"smellscan.toml": text, "a.py": ""}))
