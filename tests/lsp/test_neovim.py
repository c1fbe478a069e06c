"""A real Neovim, set up as the docs say, shows a diagnostic and applies its fix."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from hosts import require
from support import write_project

DOCS = Path(__file__).parents[2] / "docs" / "editors.md"
SESSION = """
local function wait_for(condition) assert(vim.wait(60000, condition, 20), "gave up waiting") end
vim.cmd.edit("shop.py")
wait_for(function() return #vim.diagnostic.get(0) > 0 end)
local found = vim.diagnostic.get(0)[1]
local line = vim.api.nvim_buf_get_lines(0, found.lnum, found.lnum + 1, true)[1]
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
local function is_fix(action) return not action.title:find("^Suppress") end
vim.lsp.buf.code_action({ apply = true, filter = is_fix })
wait_for(function() return #vim.diagnostic.get(0) == 0 end)
vim.cmd("silent write")
io.stdout:write(vim.json.encode({ found.code, line:sub(found.col + 1, found.end_col) }))
"""


def test_neovim_shows_a_diagnostic_and_applies_its_fix(tmp_path):
    neovim = require("nvim")
    setup = re.search(r"```lua\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)[1]
    source = "import prices\n\nprint(len('é😀'), prices.totl([1, 2]))\n"
    files = {"pyproject.toml": "", "prices.py": "def total(items):\n    return sum(items)\n"}
    write_project(tmp_path, {**files, "shop.py": source, "session.lua": setup + SESSION})
    variables = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "XDG_STATE_HOME": str(tmp_path / ".state"),
    }
    command = [neovim, "--clean", "--headless", "-n", "-l", "session.lua"]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, timeout=180)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == ["unknown-member", "totl"]
    assert subprocess.check_output([sys.executable, "shop.py"], cwd=tmp_path).split() == [
        b"2",
        b"3",
    ]
