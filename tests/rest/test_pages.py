import json

import pytest

from taskmaster.connectors.rest.pages import LinkFinder, Page, json_lines
from taskmaster.model.errors import Permanent


def lines(body, path):
    chunks = list(json_lines([Page(1, body)], path))
    assert all(chunk.count(b"\n") == count for chunk, count in chunks)
    return b"".join(chunk for chunk, _ in chunks).splitlines()


def test_numbers_and_text_are_kept_byte_for_byte_on_one_line():
    values = [b"0.10", b"123456789012345678901234567890.5", b"1E999", b"-0", '"é\\u00e9\\n  x"'.encode()]
    pretty = b'{\r\n "a": {"b": [\n' + b",\n".join(b'{\n "v": %s\n}' % v for v in values) + b"]}}\n"
    assert lines(pretty, "a.b") == [b'{"v":%s}' % v for v in values]
    assert len(lines(pretty, "")) == 1


@pytest.mark.parametrize(
    ("body", "path", "expected"),
    [
        (b" [1,2]", "$", [b"1", b"2"]),
        (b'{"a":[1]}', "$.a", [b"1"]),
        (b'{"a.b":{"c":[1]}}', "a.b.c", [b"1"]),
        (b'{"$values":[1]}', "$values", [b"1"]),
        (b'[{"pages":1},[7]]', "1", [b"7"]),
        (b'{"a":{"id":1}}', "a", [b'{"id":1}']),
        (b'{"a":null}', "a", []),
        (b'{"a":[]}', "a", []),
    ],
)
def test_records_path(body, path, expected):
    assert lines(body, path) == expected


@pytest.mark.parametrize(
    ("body", "cause"),
    [(b'{"rows":[],"n":1}', "keys: rows, n"), (b"[1]", r"`\$`"), (b'{"items":3}', "plain value")],
)
def test_a_wrong_records_path_says_what_is_there(body, cause):
    with pytest.raises(Permanent, match=cause):
        lines(body, "items")


@pytest.mark.parametrize(
    ("page", "link"),
    [
        ({"items": [{"next": "/own"}], "next": "/2"}, "/2"),
        ({"items": [{"next": "/own"}], "a": {"b": {"c": {"next": "/2"}}}}, "/2"),
        ({"a": {"next": "/deep"}, "next": None}, None),
        ({"items": [{"next": "/own"}, {"next": "/other"}]}, None),
        ({"items": [{"next": "Tuesday"}]}, None),
        ({"items": [], "links": [{"self": "/1"}, {"next": "/2"}]}, "/2"),
        ({"_links": {"next": {"href": "/2"}}}, "/2"),
        ({"next": ""}, None),
        (5, None),
    ],
)
def test_the_link_is_the_pages_own(page, link):
    assert LinkFinder("next", "").link(json.dumps(page).encode()) == link


def test_a_lone_records_field_is_never_followed():
    lone = b'{"items": [{"next": "/own"}]}'
    assert LinkFinder("next", "items").link(lone) is None
    finder = LinkFinder("next", "")
    with pytest.raises(Permanent, match="Set RecordsPath"):
        finder.link(lone)
    assert finder.link(b'{"next": "/2"}') == "/2"
    assert finder.link(lone) is None


@pytest.mark.parametrize("body", [b'{"next": 2}', b'{"a": {"next": "/1"}, "b": {"next": "/2"}}'])
def test_an_unclear_link_does_not_end_the_paging_in_silence(body):
    with pytest.raises(Permanent, match="NextPageUrlKey"):
        LinkFinder("next", "").link(body)
