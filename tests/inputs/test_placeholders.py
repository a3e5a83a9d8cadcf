import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from taskmaster.model.definitions import Flow
from taskmaster.model.errors import Invalid
from taskmaster.model.placeholders import Placeholders, as_wildcards, uses_slot
from taskmaster.operations.marks import reset_mark
from taskmaster.operations.placeholders import list_placeholders
from tests.support.definitions import marker
from tests.support.lab import extract, merge

VARIABLES = {
    "before": {"Months": -1},
    "closed": {"Months": -1, "At": "EndOfMonth"},
    "quarter": {"At": "StartOfQuarter", "Days": -1, "Format": "d.M.yy"},
    "monday": {"At": "StartOfWeek"},
}
NAMES = Flow(Name="f", Variables=VARIABLES).names
REGION = {"properties": {"region": {"type": "string", "default": "eu"}}}


@pytest.mark.parametrize(
    ("text", "filled"),
    [
        ("{yyyy}{MM}{dd} {hh}:{mm} {M}/{d} {h}:{m}", "20240401 02:05 4/1 2:5"),
        ("{bizdate} {bizdate:yyyy/MM/dd} t_${bizdate:yyMMdd}", "2024-03-31 2024/03/31 t_240331"),
        ("{before} {closed:dd} {quarter} {monday}", "2024-02-29 29 31.12.23 2024-03-25"),
        ("$${dd}$$ $a${dd}$a$", "$$01$$ $a$01$a$"),
        (r'\{dd} {other} ${other} {"dd": 1} {dd:1}', '{dd} {other} ${other} {"dd": 1} {dd:1}'),
    ],
)
def test_dates_are_filled_from_the_slot(text, filled):
    assert Placeholders(NAMES, datetime(2024, 4, 1, 2, 5, tzinfo=UTC), {}).split(text) == ([filled], [])


def test_every_kind_of_date_counts_as_dated():
    assert as_wildcards(NAMES.meaning("{bizdate:yyyy/MM}/{quarter}/{hh}{mm}.csv")) == "*/*/*.*.*/*.csv"
    assert all(uses_slot({"a": [text]}, VARIABLES) for text in ("${bizdate}", "{closed:yyyy}", "{d}"))
    assert not uses_slot([r"\{bizdate}", "{region}"], VARIABLES)


@pytest.mark.parametrize(
    ("keys", "field"),
    [
        ({"Variables": {"dd": {}}}, "Variables.dd"),
        ({"Variables": {"region": {}}, "Parameters": REGION}, "properties.region"),
        ({"Parameters": {"properties": {"bizdate": {}}}}, "properties.bizdate"),
    ],
)
def test_names_that_clash_are_refused(lab, keys, field):
    with pytest.raises(Invalid, match=f"{field}: .* is already"):
        lab.flow(marker("a"), **keys)


def test_slips_are_pointed_out(lab):
    [first, second] = lab.flow(extract(target={"RelativePath": "{bizDate}/{YYYY}/{other}"})).notices
    assert "did you mean {bizdate}" in str(first) and "did you mean {yyyy}" in str(second)
    with pytest.raises(Invalid, match=r"RelativePath: in \{bizdate:YYYY}, write the format"):
        lab.flow(extract(target={"RelativePath": "{bizdate:YYYY}"}))


@pytest.mark.parametrize(
    ("path", "keys", "follows"),
    [
        ("{day}", {"Variables": {"day": {"Days": -1}}}, True),
        ("{bizdate:yyyy-MM}-{bizdate:dd}", {"BizdateOffset": -2}, True),
        ("*", {}, True),
        ("{day}", {"Variables": {"day": {"Days": -7}}}, False),
        ("{day}", {"Variables": {"day": {"Days": -1}}, "BizdateOffset": 0}, False),
    ],
)
def test_a_reader_follows_a_writer_whose_path_means_the_same(lab, path, keys, follows):
    lab.flow(extract(target={"RelativePath": "{day}"}), Variables={"day": {"Days": -1}})
    lab.flow(merge(source={"RelativePath": path}), name="other", **keys)
    consequences = lab.call(reset_mark, Id=lab.id_of("f/g/extract"), DryRun=True).consequences
    assert ("other/g/merge" in consequences[-1]) == follows


def test_a_reader_takes_only_the_files_of_its_own_parameter(lab):
    lab.shop("create table orders (region text); insert into orders values ('eu'), ('us')")
    query, place = (
        {"ExtractionSQL": "select * from orders where region = {region}"},
        {"RelativePath": "{region}"},
    )
    lab.flow(extract(source=query, target=place), merge(source=place), Parameters=REGION)
    for region in ("eu", "us"):
        lab.run("f/g/extract", Parameters={"region": region})
    for region in ("eu", "us", "eu"):
        lab.run("f/g/merge", Parameters={"region": region})
        assert lab.warehouse("select * from orders") == [(region,)]


def test_the_list_has_a_tasks_values_in_its_zone(lab):
    lab.flow(marker("a"), Variables=VARIABLES, Parameters=REGION, TimeZone="Asia/Tokyo", Schedule="Daily")
    listed = json.loads(lab.cli("placeholders", "f/g/a", "--slot", "2024-03-31T20:00Z", "--json").stdout)
    values = {item["Name"]: item["Value"] for item in listed["Items"]}
    assert [values[name] for name in ("{bizdate}", "{closed}", "{region}")] == [
        "2024-03-31",
        "2024-02-29",
        "eu",
    ]
    by_date = lab.call(list_placeholders, Path="f", Slot="2024-04-01").items
    assert [item.value for item in by_date if item.name == "{hh}"] == ["11"]
    with pytest.raises(Invalid, match="Slot"):
        lab.call(list_placeholders, Path="f", Slot="tomorrow")


def test_the_manual_has_the_same_list(lab):
    manual = (Path(__file__).parents[2] / "docs/placeholders.md").read_text()
    rows = manual.split("| Placeholder | Meaning |\n|---|---|\n")[1].split("\n\n")[0].splitlines()
    assert rows == [f"| `{item.name}` | {item.meaning} |" for item in lab.call(list_placeholders).items]
