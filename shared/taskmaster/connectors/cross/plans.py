"""What DuckDB says about a query: the tables that it names, and what it needs of each."""

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from taskmaster.connectors.duck import Duck
from taskmaster.connectors.sql.names import TableName, suggestion
from taskmaster.model.errors import Permanent

Node = dict[str, Any]

# The plan is made on empty tables, so only rules that never look at rows may shape it.
_BLIND_RULES = ("expression_rewriter", "filter_pullup", "filter_pushdown", "cte_inlining", "unused_columns")


@dataclass(frozen=True)
class Mention:
    system: str
    table: TableName


@dataclass(frozen=True)
class Scan:
    """One reading of a table. Columns are given by their position in it."""

    columns: list[int]
    filters: list[tuple[int, Node]]
    """No row that fails one of these can affect the result."""


def mentions(duck: Duck, sql: str, systems: Collection[str]) -> list[Mention]:
    duck.require_select(sql)
    tree = json.loads(duck.query("SELECT json_serialize_sql(?)", [sql])[0][0])
    if tree["error"]:
        raise Permanent(f"Write one SELECT statement. {tree['error_message']}")
    own = {cte["key"].lower() for node in _nodes(tree) for cte in node.get("cte_map", {}).get("map", ())}
    listed, found = {name.lower(): name for name in systems}, []
    for path in (node["qualified_name"]["path"] for node in _nodes(tree) if node.get("type") == "BASE_TABLE"):
        if len(path) in (2, 3) and (system := listed.get(path[0].lower())):
            found.append(Mention(system, TableName(path[1] if len(path) == 3 else None, path[-1])))
        elif len(path) > 1 or path[0].lower() not in own:
            raise Permanent(
                f"Name the table '{'.'.join(path)}' as system.schema.table or system.table, with one of the "
                f"task's SourceSystems: {', '.join(systems)}.{suggestion(path[0], list(systems))}"
            )
    return found


def scans(duck: Duck, sql: str) -> dict[str, list[Scan]] | None:
    """By the name of DuckDB's table. None if the plan cannot be shown, and all must be read."""
    rules = "SELECT string_agg(name, ',') FROM duckdb_optimizers() WHERE NOT list_contains(?, name)"
    duck.query("SET disabled_optimizers = ?", duck.query(rules, [list(_BLIND_RULES)])[0])
    plan = json.loads(duck.query("SELECT json_serialize_plan(?, optimize := true)", [sql])[0][0])
    duck.query("RESET disabled_optimizers")
    if plan["error"]:
        return None
    found: dict[str, list[Scan]] = {}
    for node in _nodes(plan):
        if node.get("type") == "LOGICAL_GET" and (table := (node.get("function_data") or {}).get("table")):
            columns = [column["index"] for column in node["column_indexes"]]
            filters = [(columns[item["key"]], item["value"]) for item in node["table_filters"]["filters"]]
            found.setdefault(table, []).append(Scan(columns, filters))
    return found


def _nodes(tree: Any) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
