"""Our reading of DDL and our verdicts on queries, against SQLite's."""

import random
import sqlite3
from contextlib import closing

import pytest
from support import make_scanner, places, scan_project, write_project

from smellscan.core.location import Location
from smellscan.engine.request import Request
from smellscan.frameworks.sql.catalog import Catalog
from smellscan.frameworks.sql.ddl import changes_in
from smellscan.frameworks.sql.names import missing_names
from smellscan.frameworks.sql.references import names_in
from smellscan.frameworks.sql.tokens import statements

DDL = """
CREATE TABLE IF NOT EXISTS main.Users (
    id INTEGER PRIMARY KEY, -- the key, (really
    "e mail" TEXT DEFAULT 'a;b,c', [name] TEXT CHECK (name IN ('x', 'y')), `fax` DECIMAL(6, 2),
    /* old TEXT, */ CONSTRAINT one UNIQUE (id, name)
);
CREATE TABLE carts (id, user_id REFERENCES users (id), key TEXT, FOREIGN KEY (id) REFERENCES users);
CREATE TABLE scratch (id);
ALTER TABLE users ADD age INTEGER;
ALTER TABLE users DROP COLUMN fax;
ALTER TABLE carts RENAME COLUMN key TO total;
ALTER TABLE carts RENAME TO orders;
DROP TABLE IF EXISTS scratch;
"""
# Each field is a column, which is right for some of the tables only.
QUERIES = (
    "SELECT {}, count(*) AS n FROM users WHERE {} > 1 GROUP BY {} ORDER BY n",
    "SELECT u.{}, o.{} FROM users u LEFT JOIN orders AS o ON o.{} = u.id",
    "SELECT {} FROM users WHERE EXISTS (SELECT 1 FROM orders WHERE {} = users.{})",
    "WITH big AS (SELECT {} AS x FROM orders WHERE {} > 1) SELECT x FROM big",
    "SELECT x FROM (SELECT max({}) AS x FROM users WHERE {} IS NULL)",
    "SELECT {} FROM users UNION SELECT {} FROM orders",
    "SELECT sum({}) OVER (PARTITION BY {}) FROM orders",
    "INSERT INTO orders ({}) SELECT {} FROM users",
    "INSERT INTO users (id) VALUES (1) ON CONFLICT (id) DO UPDATE SET {} = excluded.{}",
    "UPDATE orders SET {} = {} + 1 WHERE {} IN (SELECT id FROM users)",
    "DELETE FROM users WHERE {} BETWEEN 1 AND 2 RETURNING {}",
)
COLUMNS = ("id", "ID", "name", "age", "user_id", "total", "fax")


@pytest.fixture
def database():
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(DDL)
        yield connection


def catalog_of(text):
    return Catalog(changes_in(text, lambda _: Location("schema.sql", 1, 1, 1, 2)))


def test_ddl_leaves_the_same_tables(database):
    listing = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
    catalog = catalog_of(DDL)
    ours = {(table, column) for table in catalog.created for column in catalog.columns_of(table)}
    assert ours == {(table.lower(), column) for table, column in database.execute(listing)}


def test_queries_are_refused_when_sqlite_refuses_them(database):
    chance, catalog, verdicts = random.Random(1), catalog_of(DDL), set()
    for _ in range(400):
        text = chance.choice(QUERIES).format(*chance.choices(COLUMNS, k=3))
        try:
            database.execute("EXPLAIN " + text)
            is_refused = False
        except sqlite3.OperationalError:
            is_refused = True
        (statement,) = statements(text)
        assert any(missing_names(statement, catalog, "sqlite")) == is_refused, text
        verdicts.add(is_refused)
    assert verdicts == {True, False}


def test_broken_text_is_no_crash():
    chance, catalog = random.Random(2), catalog_of(DDL)
    words = [*DDL.split(), *" ".join(QUERIES).format(*["total"] * 40).split(), "\0", "'", "%s"]
    for _ in range(400):
        parts = chance.choice([*QUERIES, *DDL.split(";")]).replace("{}", "fax").split(" ")
        parts[chance.randrange(len(parts))] = chance.choice(words)
        text = " ".join(parts[: chance.randint(len(parts) // 2, len(parts))])
        assert all(table == table.lower() for table in catalog_of(text).created)
        for statement in statements(text):
            assert all(found.tables for found in missing_names(statement, catalog, ""))


def test_a_query_that_its_table_accounts_for_is_not_parsed():
    names_in.cache_clear()
    (statement,) = statements("SELECT count(*) AS n FROM users u WHERE u.age > ? AND name = 'x'")
    assert not any(missing_names(statement, catalog_of(DDL), "sqlite"))
    assert names_in.cache_info().misses == 0


def test_an_edit_of_the_schema_reaches_a_cached_query(tmp_path):
    code = "def read(db):\n    db.execute('SELECT id, total FROM orders')\n"
    write_project(tmp_path, {"app.py": code, "schema.sql": "CREATE TABLE orders (id, total);"})
    scanner = make_scanner(tmp_path, ["bad-sql"])
    assert not scanner.scan(Request()).findings
    write_project(tmp_path, {"schema.sql": "CREATE TABLE orders (id, totals);"})
    result = scan_project(tmp_path, ["bad-sql"])
    assert places(result) == places(scanner.scan(Request())) == [("app.py", 2, "bad-sql")]
    assert "totals" in result.findings[0].help
