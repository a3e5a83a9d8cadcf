"""What a table does, on both back ends."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from taskmaster.backends import base
from taskmaster.backends.base import ABSENT, ANY, Conflict, Row, Write
from taskmaster.model.errors import Permanent


@pytest.fixture
def table(backend):
    return backend.table


def keys(rows):
    return [row.key for row in rows]


def test_a_new_table_is_empty(table):
    assert table.get("a") is None
    assert table.scan("", "~") == []
    assert table.commit([]) == []


@pytest.mark.parametrize("others", [[], [Write("other", b"1")]], ids=["alone", "in a batch"])
@pytest.mark.parametrize("size", [0, 1, 65536, 65537, base.MAX_VALUE_BYTES])
def test_values_come_back_exact(table, size, others):
    value = random.Random(size).randbytes(size)
    version = table.commit([Write("a", value), *others])[0]
    assert table.get("a") == Row("a", value, version)
    assert table.scan("a", "b") == [Row("a", value, version)]


def test_a_shorter_value_leaves_nothing_of_a_longer_one(table):
    [version] = table.commit([Write("a", b"x" * 200_000)])
    table.commit([Write("a", b"y" * 70_000, version), Write("b", b"")])
    assert table.get("a").value == b"y" * 70_000
    table.commit([Write("a", b"z")])
    assert table.get("a").value == b"z"


@pytest.mark.parametrize("batch", [False, True], ids=["alone", "in a batch"])
def test_every_allowed_character_works_in_a_key(table, batch):
    allowed = [f"k{c}z" for c in map(chr, range(32, 127)) if c not in "/\\#?"]
    allowed += ["a' or RowKey ne '", "100%25", "@start x", "k" * base.MAX_KEY_LENGTH]

    def commit(writes):
        return table.commit(writes) if batch else [table.commit([write])[0] for write in writes]

    versions = commit([Write(key, key.encode()) for key in allowed])
    assert [(row.key, row.value) for row in table.scan("", "~")] == [(k, k.encode()) for k in sorted(allowed)]
    for key in allowed[-4:]:
        assert table.get(key).key == key
        assert keys(table.scan(key, key + "!")) == [key]
    commit([Write(key, None, version) for key, version in zip(allowed, versions, strict=True)])
    assert table.scan("", "~") == []


def test_a_scan_is_half_open_and_stops_at_its_limit(table):
    table.commit([Write(key, b"") for key in "dbeac"])
    assert keys(table.scan("b", "e")) == ["b", "c", "d"]
    assert keys(table.scan("b", "e", 2)) == ["b", "c"]
    assert table.scan("b", "e", 0) == table.scan("e", "b") == []


def test_a_scan_goes_on_past_one_page(table):
    expected = [f"{n:04}" for n in range(1100)]
    for start in range(0, 1100, 100):
        table.commit([Write(key, b"") for key in expected[start : start + 100]])
    assert keys(table.scan("", "~")) == expected
    assert keys(table.scan("", "~", 1001)) == expected[:1001]


@pytest.mark.parametrize("others", [[], [Write("other", b"1")]], ids=["alone", "in a batch"])
def test_the_first_commit_can_be_an_insert(table, others):
    table.commit([Write("a", b"1", ABSENT), *others])
    assert table.get("a").value == b"1"


@pytest.mark.parametrize("others", [[], [Write("other", b"1")]], ids=["alone", "in a batch"])
def test_the_first_commit_cannot_be_a_delete(table, others):
    with pytest.raises(Conflict):
        table.commit([Write("a", None), *others])


def test_random_commits_agree_with_a_model(table):
    rng, model, stale = random.Random(1), {}, {}
    for key in "abcd":
        [stale[key]] = table.commit([Write(key, b"")])
        table.commit([Write(key, None)])
    for step in range(200):
        writes = []
        for key in rng.sample("abcd", rng.choice([1, 1, 2, 3])):
            current = model[key].version if key in model else ABSENT
            expect = rng.choice([ANY, ANY, ABSENT, current, current, current, stale[key]])
            writes.append(Write(key, rng.choice([None, b"", b"%d" % step]), expect))
        if all(
            w.expect in (ANY, model[w.key].version)
            if w.key in model
            else w.value is not None and w.expect in (ANY, ABSENT)
            for w in writes
        ):
            for write, version in zip(writes, table.commit(writes), strict=True):
                if old := model.pop(write.key, None):
                    stale[write.key] = old.version
                assert (version == ABSENT) == (write.value is None)
                if write.value is not None:
                    model[write.key] = Row(write.key, write.value, version)
        else:
            with pytest.raises(Conflict):
                table.commit(writes)
        assert table.scan("", "~") == sorted(model.values())


def test_racing_writers_lose_no_update(table):
    def add_one(number):
        for _ in range(40):  # Each conflict means that another of the 40 has succeeded.
            row = table.get("count") or Row("count", b"0", ABSENT)
            with suppress(Conflict):
                table.commit([Write("count", b"%d" % (int(row.value) + 1), row.version)])
                break

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(40)))
    assert table.get("count").value == b"40"


def test_the_largest_commit_is_taken(table):
    value = b"x" * (base.MAX_COMMIT_BYTES // base.MAX_WRITES)
    table.commit([Write(f"{n:0{base.MAX_KEY_LENGTH}}", value) for n in range(base.MAX_WRITES)])
    assert [row.value for row in table.scan("", "~")] == [value] * base.MAX_WRITES


def test_what_azure_would_refuse_is_refused(table):
    bad_keys = ["", "a/b", "a\\b", "a#", "a?", "a\n", "\x7f", "é", "k" * (base.MAX_KEY_LENGTH + 1)]
    for writes in [
        *([Write(key, b"")] for key in bad_keys),
        [Write("a", b"1"), Write("a", b"2")],
        [Write("a", bytes(base.MAX_VALUE_BYTES + 1))],
        [Write(str(n), b"") for n in range(base.MAX_WRITES + 1)],
        [Write(key, bytes(base.MAX_VALUE_BYTES)) for key in "abcd"],
    ]:
        with pytest.raises(Permanent):
            table.commit(writes)
    assert table.scan("", "~") == []
