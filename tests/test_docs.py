"""The docs keep up with the product."""

import re

import pytest
from rule_index import INDEX, index_text
from support import REPOSITORY

from smellscan.cli.commands import cli

PAGES = sorted((REPOSITORY / "docs").glob("*.md"))
README = REPOSITORY / "README.md"


def links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    return {(page.parent / target).resolve() for target in targets}


def test_the_rule_index_matches_the_rule_book():
    assert INDEX.read_text("utf-8") == index_text(), "run `make rule-index`"


def test_the_readme_lists_every_page():
    assert set(PAGES) - links(README) == set()


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    assert [target for target in links(page) if not target.exists()] == []


def test_the_command_line_page_has_exactly_the_real_options():
    page = (REPOSITORY / "docs" / "command-line.md").read_text("utf-8")
    options = [option for command in cli.commands.values() for option in command.params]
    real = {one.opts[0] for one in options if one.opts[0][0] == "-" and not one.hidden}
    assert set(re.findall(r"--[a-z][a-z-]+", page)) - {"--help", "--version"} == real
