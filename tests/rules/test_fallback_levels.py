"""How much `blocking-in-async` and `always-default` claim where their evidence is weak."""

from support import scan_project, write_project

SERVER = """
import subprocess, time
from fastapi import FastAPI

app = FastAPI()

@app.get("/known")
async def known(path: str):
    subprocess.run(["ffmpeg", "-i", path, "out.mp4"])

@app.get("/slept")
async def slept():
    time.sleep(2)
"""
QUEUE = """
def parse(record):
    return {"id": record["id"], "name": record["title"]}

def search(item):
    return item.get("movieId")

def handle(record):
    return search(parse(record))
"""


def test_a_process_is_a_note_and_a_sleep_a_warning(tmp_path):
    result = scan_project(write_project(tmp_path, {"server.py": SERVER}), ["blocking-in-async"])
    levels = {finding.location.line: finding.level for finding in result.findings}
    assert [levels[line] for line in sorted(levels)] == ["note", "warning"]


def test_the_id_of_another_thing_is_not_suggested(tmp_path):
    result = scan_project(write_project(tmp_path, {"jobs.py": QUEUE}), ["always-default"])
    [finding] = result.findings
    assert finding.level == "note"
    assert "`id`" not in finding.help
