"""Which wrong names are slips, and which are other names."""

import pytest

from smellscan.core.spelling import is_of_another, suggest


@pytest.mark.parametrize(
    ("wrong", "right"),
    [("userId", "user_id"), ("size_max", "max_size"), ("lenght", "length"), ("colour", "color")],
)
def test_a_slip_is_a_fix_unless_the_use_rules_it_out(wrong, right):
    assert suggest(wrong, [right, "other"]).fix == right
    assert suggest(wrong, [right], lambda _: False) == ((right,), "")


@pytest.mark.parametrize(
    ("wrong", "real"),
    [
        ("mode", "model"), ("state", "stage"), ("user", "users"), ("sha1", "sha2"),
        ("str_to_bytes", "bytes_to_str"), ("aclose", "close"), ("get_name", "set_name"),
        ("from_data", "form_data from_file"), ("colr", "color colar"),
    ],
)  # fmt: skip
def test_another_meaning_or_a_second_candidate_is_no_fix(wrong, real):
    assert suggest(wrong, real.split()).fix == ""


@pytest.mark.parametrize(
    ("wrong", "opposite"),
    [
        ("delete_user", "create_user"), ("unsubscribe", "subscribe"), ("min_size", "max_size"),
        ("is_invalid", "is_valid"), ("setenv", "getenv"),
    ],
)  # fmt: skip
def test_an_opposite_is_no_candidate(wrong, opposite):
    assert suggest(wrong, [opposite]).candidates == ()


@pytest.mark.parametrize(
    ("name", "namesake", "owner", "expected"),
    [
        ("movieId", "id", "item", True), ("id", "user_id", "Order", True),
        ("order_id", "id", "Order", False), ("expires_at", "expires_at_ts", "info", False),
        ("price", "close_price", "Quote", False), ("nmae", "name", "User", False),
        ("messages", "message_count", "result", True),
    ],
)  # fmt: skip
def test_a_generic_word_alone_may_be_of_another_thing(name, namesake, owner, expected):
    assert is_of_another(name, namesake, owner) is expected


def test_the_likeliest_are_found_among_many():
    names = frozenset(f"{verb}_row_{n}" for verb in ("get", "delete") for n in range(500))
    assert suggest("get_rwo_321", names).fix == "get_row_321"
    assert suggest("fetch_row_321", names).candidates[0] == "get_row_321"
    assert suggest("colour", names).candidates == ()


@pytest.mark.parametrize(
    ("wrong", "real"),
    [
        ("get_env", "List"), ("document", "tournament"), ("get", "find"), ("realpath", "abspath"),
        ("ValidationError", "errors"), ("JSONEncodeError", "JSONEncoder"), ("call_tool", "tool"),
        ("get_domain_query", "get_domains"), ("Consumer", "ConsumerError"),
        ("send_approved_mail", "send_expired_mail"),
    ],
)  # fmt: skip
def test_a_name_that_only_looks_alike_is_no_candidate(wrong, real):
    assert suggest(wrong, [real]).candidates == ()


@pytest.mark.parametrize(
    ("wrong", "real"),
    [
        ("assign_user", "assigned_user"), ("status_code", "http_status_code"),
        ("list_tools", "get_tools"), ("workflow_data", "workflow"), ("detail", "details"),
    ],
)  # fmt: skip
def test_a_name_that_says_the_same_is_a_candidate_unless_the_use_rules_it_out(wrong, real):
    assert suggest(wrong, [real]).candidates == (real,)
    assert suggest(wrong, [real], lambda _: False).candidates == ()
