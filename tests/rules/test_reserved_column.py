"""A column called `metadata`, held against what each version of SQLAlchemy does with it."""

import subprocess

import pytest
from support import LIBRARIES, OLDER_LIBRARIES, scan_project, write_project

MODEL = """from sqlalchemy import JSON, Column, Integer, MetaData
from sqlalchemy.orm import declarative_base

Base = declarative_base()

class Event(Base):
    __tablename__ = "events"
    id = Column(Integer, primary_key=True)
    {attribute}
"""


@pytest.mark.parametrize(
    ("environment", "attribute", "is_refused"),
    [
        (OLDER_LIBRARIES, "metadata = Column(JSON)", True),
        (OLDER_LIBRARIES, "metadata = MetaData()", False),
        (OLDER_LIBRARIES, "details = Column('metadata', JSON)", False),
        (LIBRARIES, "metadata = Column(JSON)", False),
    ],
)
def test_it_is_reported_where_the_import_fails(tmp_path, environment, attribute, is_refused):
    project = write_project(tmp_path, {"events.py": MODEL.format(attribute=attribute)})
    command = [environment / "bin" / "python", project / "events.py"]
    run = subprocess.run(command, capture_output=True, check=False)
    findings = scan_project(project, ["broken-class"], python=environment).findings
    assert (run.returncode != 0, len(findings)) == (is_refused, is_refused)
