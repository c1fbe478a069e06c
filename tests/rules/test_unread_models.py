"""A declarative model's keywords are checked where SQLAlchemy's own base cannot be read."""

from support import make_environment, places, scan_project, write_project

MODELS = """
    from elsewhere import Stamped
    from sqlalchemy import Column
    from sqlalchemy.orm import declarative_base, relationship

    Base = declarative_base()
    Custom = declarative_base(constructor=None)

    class Team(Base):
        players = relationship("Player", backref="team")

    class Player(Base):
        id = Column()

    class Fan(Base, Stamped):
        id = Column()

    class Coach(Custom):
        id = Column()

    Player.rank = Column()
"""
USES = """
    from models import Coach, Fan, Player

    Player(id=1, team=None, rank=1)
    Player(idd=1)
    Fan(created=1)
    Coach(name="")
"""


def test_keywords_are_checked_without_sqlalchemy(tmp_path):
    make_environment(tmp_path / "environment")
    project = write_project(tmp_path / "project", {"models.py": MODELS, "uses.py": USES})
    result = scan_project(project, ["bad-call"], python=tmp_path / "environment")
    assert [place for place in places(result) if place[2] == "bad-call"] == [
        ("uses.py", 4, "bad-call")
    ]
