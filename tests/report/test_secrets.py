"""No report repeats a credential, or says where things are on the machine that made it."""

import json
import os
import pty
import subprocess
import sys

import pytest
from support import LIBRARIES, REPOSITORY, run_smellscan, write_project

from smellscan.cli.check import FORMATS
from smellscan.core.secrets import masked

MARK = "x7Qz"
TOKEN = MARK * 9
LEAKY = f"""
import json
import shutil
import subprocess
import sys

def connect(style, password):
    if style not in ("csv", "json"):
        raise ValueError(style)

password = "{MARK} horse"
connect(password, json.parse("postgres://app:{MARK}@db/shop", "mysql://app:a/{MARK}@db"))
subprocess.run(f"curl -H 'X-Key: ghp_{TOKEN * 3}' {{sys.argv[1]}}", shell=True)
shutil.copytree("a", "sk_live_{TOKEN}", dirs_exsit_ok=True)
"""


@pytest.mark.parametrize(
    "text",
    [
        f'x = "ghp_{TOKEN}"',
        f"`f('github_pat_{MARK}...` is wrong",
        f'headers = {{"X": "Bearer {TOKEN}"}}',
        f"git+https://me:{MARK}@example.com/repo",
        f"postgres://app:{MARK}/{MARK}@db/shop",
        f"https://me:/{MARK}@example.com/repo",
        f"amqp://app:12/{MARK}@db",
        f"redis://:a@b/{MARK}@db:6379/0",
        f"`f('postgres://app:a/{MARK}...` is wrong",
        f'get("https://example.com/?a=1&access_token={MARK}")',
        f'KEY = """-----BEGIN RSA PRIVATE KEY-----\n{TOKEN}\n{TOKEN}\n-----END RSA',
        f'self.db_password: str | None = "{MARK}"',
        f"login(user='me', passwd=b'{MARK}')",
        f'{{"clientSecret": "it\'s {MARK}"}}',
        f'config["API_KEY"] = SecretStr("{MARK}")',
        f'SECRET_KEY = (\n    "{MARK}"\n)',
        f'TOKEN = """\n{MARK}\n{MARK}\n"""',
        f'x = os.getenv("DB_PASSWORD", "{MARK}")',
        f'x = os.getenv("DB_PASSWORD") or "{MARK}"',
        f'if password == "{MARK}":',
        f'MAPS_KEY = "{TOKEN}"',
        f'SECRET_KEY_BASE = "{MARK}"',
        f'API_KEYS = [\n    "{TOKEN}",\n    "{TOKEN}",\n]',
        f'get(url, auth=("admin", "{MARK}"))',
        f'server.login(sender, "{MARK}")',
        f'connect("host=db password={MARK} dbname=shop")',
        f'system("PGPASSWORD={MARK} psql")',
        f'system("mysql --password={MARK} shop")',
        f'system("curl -u admin:{MARK} example.com")',
        f"system(\"curl -H 'X-Api-Key: {TOKEN}'\")",
        f'run(["tool", "--token", "{MARK}"])',
        f"execute(\"CREATE USER a WITH PASSWORD '{MARK}'\")",
        f'body = "{{\\"password\\": \\"{MARK}\\"}}"',
        f'headers = {{"Cookie": "sessionid={TOKEN}"}}',
        f"https://{TOKEN}@example.com/1",
        f"https://example.com/a?sv=1&sig={TOKEN}",
        f"https://example.com/bot12345:{TOKEN}/send",
    ],
)
def test_a_secret_is_masked_in_place(text):
    assert MARK not in masked(text)
    assert list(map(len, masked(text).split("\n"))) == list(map(len, text.split("\n")))


@pytest.mark.parametrize(
    "text",
    [
        'rows.sort(key="created_at")',
        "connect(password=password1, pwd=settings.pwd2)",
        "connect(\n    password=password1\n)",
        'connect(f"host=db password={password2}")',
        'parser.add_argument("--token", "-t")',
        'keys = ["created_at", "address_line_1"]',
        "server.login(sender, password)",
        'fields = ("password", "email")',
        'token = os.environ["GITHUB_TOKEN"]',
        'token = os.getenv("GITHUB_TOKEN")',
        'password = request.form.get("password")',
        'url = f"postgres://{user}:{password}@db/shop"',
        'get("https://example.com:8443/users/@me")',
        'get(f"http://localhost:{port}/users/@me")',
        'get("http://[::1]:80/users/@me")',
        "`f('postgres://db:5432/sh...` is wrong",
        'password = ""\nname = "visible"\n"""A docstring."""',
        'if not token:\n    print("no token given")',
        'print("token: ", token, "was given")',
        "hf_hub_download_with_retries(repo_ID)",
        "the package `sk-learn-extra-tools` is missing",
    ],
)
def test_other_text_is_left_alone(text):
    assert masked(text) == text


@pytest.mark.parametrize("format_name", FORMATS)
def test_no_format_repeats_a_secret(tmp_path, format_name):
    write_project(tmp_path, {"a.py": LEAKY})
    done = run_smellscan("--python", LIBRARIES, "--format", format_name, cwd=tmp_path)
    assert "invalid-option" in done.stdout
    assert MARK not in done.stdout + done.stderr


def test_the_hook_masks_and_fixes_and_baselines_do_not(tmp_path):
    write_project(tmp_path, {"a.py": LEAKY})
    event = json.dumps({"hook_event_name": "Stop", "cwd": str(tmp_path)})
    reply = run_smellscan("hook", "codex", input=event).stdout
    assert "****" in reply
    assert MARK not in reply
    run_smellscan("--unsafe-fixes", cwd=tmp_path)
    assert (tmp_path / "a.py").read_text() == LEAKY[1:].replace("dirs_exsit_ok", "dirs_exist_ok")
    run_smellscan("baseline", cwd=tmp_path)
    assert run_smellscan(cwd=tmp_path).returncode == 0


def test_html_holds_no_absolute_path(tmp_path):
    source = (
        "import shutil\nimport pandas\n\nshutil.copy()\npandas.DataFrame().nope\npandas.merge()\n"
    )
    write_project(tmp_path, {"a.py": source})
    page = run_smellscan("--python", LIBRARIES, "--format", "html", cwd=tmp_path).stdout
    assert "bad-call" in page
    for place in (tmp_path, REPOSITORY, LIBRARIES, "/lib/python"):
        assert str(place) not in page


def test_a_diff_is_masked_on_a_terminal(tmp_path):
    write_project(tmp_path, {"a.py": LEAKY})
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "smellscan", "--unsafe-fixes", "--dry-run"]
    subprocess.run(command, cwd=tmp_path, stdout=terminal, stderr=subprocess.DEVNULL)
    os.close(terminal)
    with open(reader, "rb", buffering=0) as screen:
        shown = screen.read(4096).decode()
    assert "dirs_exist_ok" in shown
    assert MARK not in shown
