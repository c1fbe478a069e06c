"""Each use of a model of our own is reported exactly if it fails in the real pydantic."""

import pytest
from support import LIBRARIES, OLDER_LIBRARIES
from truth import assert_agrees

MODELS = """
from functools import lru_cache
from typing import List, Optional

import pydantic
from pydantic import BaseModel, parse_obj_as

class Line(BaseModel):
    sku: str = ""

class Order(BaseModel):
    id: int = 0
    lines: List[Line] = [Line()]
    first: Optional[Line] = Line()

    @property
    def count(self):
        return len(self.lines)

class Rush(Order):
    fee: int = 0

class Loose(BaseModel):
    class Config:
        extra = "allow"

class Looser(Loose):
    pass

class Closed(Loose):
    class Config:
        extra = "forbid"
"""
SETTINGS = """
class Settings(BaseSettings):
    url: str = ""

settings = Settings()

@lru_cache()
def get_settings():
    return Settings()
"""
NAMES = ["id", "sku", "fee", "count", "url", "copy", "model_dump", "total"]
OWNERS = [
    "Order()", "Rush()", "Closed()", "Order().lines[0]", "Order().first", "Line.parse_obj({})",
    "Line().copy()", "parse_obj_as(List[Line], [{}])[0]", "settings", "get_settings()",
]  # fmt: skip
SECOND_OWNERS = [
    "Line.model_validate({})", "Line.model_validate_json('{}')", "Line().model_copy()",
    "pydantic.TypeAdapter(List[Line]).validate_python([{}])[0]",
]  # fmt: skip
STORES = ["Order().id = 1", "Order().fee = 1", "Rush().fee = 1", "Looser().a = 1", "Closed().b = 1"]
DUMPS = [
    f"Order().dict(){path}"
    for path in ("['id']", "['count']", "['fee']", "['first']['sku']", "['lines'][0]['id']")
]


@pytest.mark.parametrize(
    ("python", "home", "owners"),
    [
        (OLDER_LIBRARIES, "pydantic", OWNERS),
        (LIBRARIES, "pydantic_settings", OWNERS + SECOND_OWNERS),
    ],
    ids=["1", "2"],
)
def test_members_stores_and_dumps(tmp_path, python, home, owners):
    head = f"{MODELS}\nfrom {home} import BaseSettings\n{SETTINGS}"
    reads = [f"{owner}.{name}" for owner in owners for name in NAMES]
    assert_agrees(tmp_path / "app.py", head, [*reads, *STORES, *DUMPS], python)


def test_custom_root_of_version_1(tmp_path):
    head = "import pydantic\nclass Names(pydantic.BaseModel):\n    __root__: list\n"
    uses = ["Names(__root__=[]).__root__", "Names(__root__=[]).total"]
    assert_agrees(tmp_path / "app.py", head, uses, OLDER_LIBRARIES)
