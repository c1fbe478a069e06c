"""Writes that are whole or absent."""

import os

import pytest

from smellscan.core.atomic import write_atomically


@pytest.mark.skipif(os.name == "nt", reason="uses permissions and symbolic links")
def test_a_file_keeps_its_mode_and_its_link(tmp_path):
    script, link = tmp_path / "new" / "run.py", tmp_path / "link.py"
    write_atomically(script, b"old")
    script.chmod(0o750)
    link.symlink_to(script)
    write_atomically(link, b"new")
    assert (script.read_bytes(), script.stat().st_mode & 0o777) == (b"new", 0o750)
    assert link.is_symlink()


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError):
        write_atomically(tmp_path / "folder", b"data")
    assert os.listdir(tmp_path) == ["folder"]
