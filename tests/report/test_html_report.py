"""The HTML report, in headless Chromium."""

import sys

import pytest
from hosts import require
from playwright.sync_api import expect, sync_playwright
from support import run_smellscan, write_project

from smellscan.core.finding import Evidence, Finding, Level
from smellscan.core.location import Location
from smellscan.core.result import Graph, ScanResult
from smellscan.report.html import render

MARKUP = "</script><!-- <img src=x onerror=\"document.title='ran'\"> &amp; $data"
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-sync"]
SOURCES = {
    "app/db.py": ["import app.web", "name = input()", "run('é😀' + name)", *[""] * 297],
    "app/web.py": ["import app.db", "class Manager:", "    a = load(1)", "    save(a)", *[""] * 96],
    "jobs/copy.py": ["b = load(1)", "audit()", "save(b)", *[""] * 97],
    "jobs/<b>.py": [f"x = '''{MARKUP}\u202e'''", *[""] * 99],
}


def at(path, line, column=1, end_line=None, end_column=2):
    return Location(path, line, column, end_line or line, end_column)


def finding(rule, level, message, location, **details):
    return Finding(rule=rule, level=Level(level), message=message, location=location, **details)


FINDINGS = (
    finding(
        "import-cycle",
        "note",
        "Two modules import each other",
        at("app/db.py", 1),
        evidence=(Evidence("and back", at("app/web.py", 1)),),
    ),
    finding(
        "string-built-sql",
        "error",
        "`name` reaches a query",
        at("app/db.py", 3, 12, end_column=16),
        trace=(Evidence("typed by the user", at("app/db.py", 2)),),
        help="pass it as a parameter",
    ),
    finding("god-manager", "warning", "Does too much", at("app/web.py", 2, 7, end_column=14)),
    finding(
        "diverged-copies",
        "note",
        "The copies differ",
        at("app/web.py", 3),
        extent=at("app/web.py", 3, end_line=4),
        evidence=(Evidence("a copy", at("jobs/copy.py", 1), at("jobs/copy.py", 1, end_line=3)),),
    ),
    finding("unknown-key", "warning", MARKUP, at("jobs/<b>.py", 1), help=f"`{MARKUP}`"),
)
GRAPH = Graph(
    {"app.db": "app/db.py", "app.web": "app/web.py", "jobs.copy": "jobs/copy.py", "os": ""},
    (("app.db", "app.web"), ("app.web", "app.db"), ("jobs.copy", "app.db"), ("app.db", "os")),
)


def result(root, findings=FINDINGS, sources=SOURCES, graph=GRAPH):
    return ScanResult(
        root=root,
        findings=findings,
        rules=(),
        environment="Python <i>3</i>",
        line_counts={path: len(lines) for path, lines in sources.items()},
        source_lines=sources.__getitem__,
        import_graph=graph,
    )


@pytest.fixture(scope="module")
def browser():
    executable = require("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. A script error, a blocked resource or a request fails the test."""
    page = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True)
    file = tmp_path / "report.html"
    problems = []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: problems.append(message.text))
    page.on("request", lambda sent: sent.url == file.as_uri() or problems.append(sent.url))

    def show(text=None):
        file.write_text(text or render(result(tmp_path)), encoding="utf-8")
        page.goto(file.as_uri())
        return page

    yield show
    page.close()
    assert problems == []


def rows(page):
    return page.locator("#finding-list summary")


def test_scanned_text_stays_text(show, tmp_path):
    page = show(render(result(tmp_path / "<u>name")))
    page.get_by_role("button", name="jobs/<b>.py: 100 lines").click()
    expect(rows(page)).to_contain_text(MARKUP)
    expect(page.locator("#finding-list .source")).to_contain_text(MARKUP + "\\u202e")
    assert page.locator("img, i, u").count() == 0
    assert page.title() == "<u>name: smellscan report"


def test_first_fix_leads_to_its_source_and_trace(show):
    page = show()
    first = page.locator("#priorities li").first
    expect(first).to_contain_text("string-built-sql")
    first.get_by_role("button").click()
    body = page.locator("#finding-list .body")
    expect(body.locator("mark")).to_have_text("name")
    expect(body.locator("ol li")).to_contain_text("typed by the user app/db.py:22name = input()")
    expect(body).to_contain_text("pass it as a parameter")


def test_findings_are_filtered_and_searched(show):
    page = show()
    expect(rows(page)).to_have_count(5)
    page.keyboard.press("/")
    page.keyboard.type("WEB.py differ")
    expect(rows(page)).to_contain_text(["The copies differ"])
    expect(rows(page)).to_have_count(1)
    page.get_by_role("button", name="Clear").click()
    page.get_by_label("notes", exact=True).uncheck()
    expect(rows(page)).to_have_count(3)
    page.get_by_label("Rule", exact=True).select_option("god-manager")
    expect(page.locator("#shown")).to_have_text("1 of 5 findings")


def test_treemap_shows_size_and_worst_level_and_works_by_keyboard(show):
    page = show()
    large, small = (page.locator(f'#treemap [title^="app/{name}.py"]') for name in ("db", "web"))
    areas = [box["width"] * box["height"] for box in (large.bounding_box(), small.bounding_box())]
    assert areas[0] / areas[1] == pytest.approx(3, rel=0.01)
    expect(large).to_have_class("tile error")
    expect(small).to_have_class("tile warning")
    page.locator("#priorities button").last.focus()
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#map-trail")).to_have_text("whole project / app")
    for key in ("Escape", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#place")).to_contain_text("Only app/db.py")
    expect(rows(page).first).to_be_focused()


def test_graph_marks_cycles_and_managers_and_traces_imports(show):
    page = show()
    expect(page.locator("#graph .module.cycle text")).to_have_text(["app/db", "app/web"])
    expect(page.locator("#graph .module.manager text")).to_have_text(["app/web"])
    expect(page.locator("#graph .edge")).to_have_count(3)
    expect(page.locator("#graph .edge.cycle")).to_have_count(2)
    page.locator("#graph-marks button").first.focus()
    for key in ("Shift+Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#graph-detail")).to_contain_text("Imported by 2app/web.pyjobs/copy.py")
    expect(page.locator("#graph .traced.incoming")).to_have_count(2)


def test_graph_of_500_modules_names_its_folders_and_opens_them(show, tmp_path):
    paths = [f"big/part{number // 25:02}/m{number:03}.py" for number in range(500)]
    edges = tuple((path, paths[(number * 7 + 1) % 500]) for number, path in enumerate(paths))
    graph = Graph({path: path for path in paths}, edges)
    page = show(render(result(tmp_path, (), dict.fromkeys(paths, ("",)), graph)))
    expect(page.locator("#graph .module")).to_have_count(500)
    expect(page.locator("#graph text")).to_have_text([f"part{n:02}/" for n in range(20)])
    page.locator("#graph text", has_text="part05/").click()
    names = page.locator("#graph .module:not(.outside) text")
    expect(names).to_have_text([f"m{n}" for n in range(125, 150)])


def test_clones_are_aligned_with_their_differences_marked(show):
    lines = show().locator("#clone-list tr")
    assert [line.locator("td").all_text_contents() for line in lines.all()] == [
        ["3", "a = load(1)", "1", "b = load(1)"],
        ["", "", "2", "audit()"],
        ["4", "save(a)", "3", "save(b)"],
    ]
    expect(lines.locator("mark")).to_have_text(["a", "b", "a", "b"])


def test_packages_are_plotted_by_size_and_findings(show):
    page = show()
    app, jobs = (page.locator("#plot circle", has_text=name) for name in ("app:", "jobs:"))
    assert app.bounding_box()["x"] > jobs.bounding_box()["x"]
    assert app.bounding_box()["y"] < jobs.bounding_box()["y"]
    expect(page.locator("#package-table tr").nth(1).locator("td")).to_have_text(
        ["app", "400", "4", "10.0"]
    )
    jobs.click()
    expect(rows(page)).to_have_count(1)


def test_theme_follows_the_system_until_switched(show):
    page = show()
    light, dark = "rgb(245, 246, 248)", "rgb(17, 20, 25)"
    expect(page.locator("body")).to_have_css("background-color", light)
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", dark)
    page.get_by_role("button", name="Switch theme").press("Enter")
    expect(page.locator("body")).to_have_css("background-color", light)


def test_long_list_comes_a_page_at_a_time(show, tmp_path):
    many = tuple(finding("r", "note", "m", at("app/db.py", line)) for line in range(1, 51))
    page = show(render(result(tmp_path, many)))
    expect(rows(page)).to_have_count(40)
    page.get_by_role("button", name="Show more (10 left)").press("Enter")
    expect(rows(page).nth(40)).to_be_focused()


def test_empty_project(show, tmp_path):
    page = show(render(result(tmp_path, (), {}, None)))
    expect(page.locator("#priorities")).to_have_text("Nothing to fix.")
    expect(page.locator("#clone-list")).to_have_text("None reported.")


def test_command_reports_a_real_scan(show, tmp_path):
    files = {
        "pyproject.toml": "",
        "first.py": f"import json\nimport second\njson.nothing('''{MARKUP}''')\n",
        "second.py": "import first\n",
    }
    write_project(tmp_path, files)
    page = show(run_smellscan("--format", "html", "--python", sys.executable, cwd=tmp_path).stdout)
    expect(page.locator("#graph .module.cycle text")).to_have_text(["first", "second"])
    expect(page.locator("#finding-list .source").first).to_contain_text(MARKUP)
    assert page.locator("img").count() == 0
