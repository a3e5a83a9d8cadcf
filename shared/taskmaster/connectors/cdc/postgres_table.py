"""A PostgreSQL table as logical decoding sees it, and the publication that selects it."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from taskmaster.connectors.cdc.lsn import fingerprint
from taskmaster.connectors.sql.database import Database
from taskmaster.model.errors import Permanent

_TABLE = "SELECT oid::bigint, relnatts FROM pg_class WHERE oid = ?::text::regclass"
_PARTS = """
WITH RECURSIVE tree(oid, joined, made) AS (
    SELECT ?::oid, '', ''
    UNION ALL
    SELECT i.inhrelid, i.xmin::text, t.xmin::text
    FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid JOIN pg_type t ON t.typrelid = i.inhrelid
)
SELECT c.oid::bigint, c.oid::regclass::text, c.relkind = 'p', c.relispartition, joined, made,
    c.relkind IN ('r', 'p') AND c.relpersistence = 'p', c.relreplident::text,
    COALESCE(k.indimmediate, true),
    EXISTS (SELECT FROM pg_index r WHERE r.indrelid = c.oid AND r.indisreplident
        AND r.indkey::int2[] @> k.indkey::int2[] AND r.indnatts = r.indnkeyatts)
FROM tree JOIN pg_class c USING (oid) LEFT JOIN pg_index k ON k.indrelid = c.oid AND k.indisprimary
ORDER BY c.oid
"""
_ATTRIBUTES = """
SELECT a.attnum, a.attname::text, format_type(a.atttypid, a.atttypmod), a.atttypid::bigint, a.atttypmod,
    EXISTS (SELECT FROM pg_constraint k
        WHERE k.conrelid = a.attrelid AND k.contype = 'p' AND a.attnum = ANY (k.conkey)),
    a.atthasmissing OR a.atthasdef OR a.attnotnull, a.attgenerated::text, pg_get_expr(d.adbin, d.adrelid)
FROM pg_attribute a LEFT JOIN pg_attrdef d ON d.adrelid = a.attrelid AND d.adnum = a.attnum
WHERE a.attrelid = ?::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum
"""
_PUBLICATION = """
SELECT p.oid::bigint, p.xmin::text, p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate,
    p.pubviaroot
FROM pg_publication p WHERE p.pubname = ?
"""
_PUBLISHED = """
SELECT c.oid::bigint, to_json(t)::text
FROM pg_publication_tables t JOIN pg_namespace n ON n.nspname = t.schemaname
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = t.tablename
WHERE t.pubname = ?
"""
_MEMBERS = "SELECT prrelid::bigint, oid::bigint FROM pg_publication_rel WHERE prpubid = ?::oid ORDER BY 1"


class Part(NamedTuple):
    """The table or one of its partitions."""

    oid: int
    name: str
    is_parent: bool
    is_partition: bool
    joined_in: str
    """The transaction that made it a partition."""
    made_in: str
    is_logged: bool
    identity: str
    key_is_immediate: bool
    identity_index_has_key: bool


class Attribute(NamedTuple):
    number: int
    name: str
    type: str
    type_id: int
    modifier: int
    in_key: bool
    is_filled: bool
    """Adding the column gave values to the rows already there."""
    generated: str
    expression: str | None


class Origin(NamedTuple):
    """What a mark remembers of its source, to notice changes that leave no rows in the log."""

    publication: str
    last_column: int
    last_part: int
    shape: str

    @staticmethod
    def parse(text: str) -> "Origin":
        publication, last_column, last_part, shape = text.split(".")
        return Origin(publication, int(last_column), int(last_part), shape)

    def __str__(self) -> str:
        return ".".join(map(str, self))


@dataclass(frozen=True)
class PostgresTable:
    name: str
    oid: int
    last_column: int
    """The highest number given to a column, which may have been dropped."""
    parts: list[Part]
    attributes: list[Attribute]

    @staticmethod
    def read(db: Database, name: str) -> "PostgresTable":
        [(oid, last_column)] = db.query(_TABLE, [name])
        parts = [Part(*row) for row in db.query(_PARTS, [oid])]
        attributes = [Attribute(*row) for row in db.query(_ATTRIBUTES, [oid])]
        return PostgresTable(name, oid, last_column, parts, attributes)

    def check(self) -> None:
        """Refuses a table whose log would mislead, or whose updates a publication would make fail."""
        if any(a.in_key and a.generated for a in self.attributes):
            raise Permanent(f"The key of {self.name} has a generated column, which PostgreSQL does not log.")
        for part in self.parts:
            if problem := self._problem_with(part):
                raise Permanent(f"The changes of {self.name} cannot be read: {part.name} {problem}.")

    def _problem_with(self, part: Part) -> str | None:
        if part.oid != self.oid and not part.is_partition:
            return "inherits from it, and its key does not cover inheriting tables"
        if not part.key_is_immediate:
            return "has a deferrable primary key, under which two rows can share a key for a while"
        if part.is_parent:
            return None
        if not part.is_logged:
            return "is not an ordinary logged table"
        if part.identity == "n" or (part.identity == "i" and not part.identity_index_has_key):
            return f"does not log its primary key. Run: ALTER TABLE {part.name} REPLICA IDENTITY DEFAULT"
        if part.identity == "f" and any(a.generated == "v" for a in self.attributes):
            # PostgreSQL 18 refuses updates when a published table's identity has a column it cannot send.
            return f"has a virtual column. Run: ALTER TABLE {part.name} REPLICA IDENTITY DEFAULT"
        return None

    def origin(self, publication: str) -> Origin:
        last_part = self.parts[-1].oid
        return Origin(publication, self.last_column, last_part, self._shape(self.last_column, last_part))

    def added_since(self, then: Origin) -> list[Attribute]:
        return [attribute for attribute in self.attributes if attribute.number > then.last_column]

    def unlogged_change_since(self, db: Database, then: Origin) -> str | None:
        added = self.added_since(then)
        came_and_went = then.last_column + len(added) != self.last_column
        if came_and_went or self._shape(then.last_column, then.last_part) != then.shape:
            return "A column, the key or a partition was altered or removed"
        for attribute in added:
            if attribute.is_filled:
                return f"The column {attribute.name} was added with values"
        for part in self.parts:
            if part.oid > then.last_part and self._may_have_brought_rows(db, part):
                return f"The partition {part.name} was attached"
        return None

    def _may_have_brought_rows(self, db: Database, part: Part) -> bool:
        """What a table was given before it became a partition is not published."""
        if part.joined_in != part.made_in:
            return True
        # Through the parent, because a grant on that does not cover its partitions.
        [(bounds,)] = db.query("SELECT pg_get_partition_constraintdef(?::oid)", [part.oid])
        where = f"{bounds or 'true'} AND xmin = {db.literal(part.made_in)}::xid"
        return bool(db.query(f"SELECT 1 FROM {self.name} WHERE {where} LIMIT 1"))

    def _shape(self, last_column: int, last_part: int) -> str:
        columns = [
            (a.number, a.name, a.type_id, a.modifier) for a in self.attributes if a.number <= last_column
        ]
        key = [a.number for a in self.attributes if a.in_key]
        parts = [(part.oid, part.joined_in) for part in self.parts if part.oid <= last_part]
        return fingerprint([columns, key, parts])


class Publication:
    def __init__(self, db: Database, name: str, table: PostgresTable) -> None:
        self._db, self._name, self._table = db, name, table

    def ensure(self) -> None:
        table = self._table
        if not self._db.query(_PUBLICATION, [self._name]):
            statement = f"CREATE PUBLICATION {self._name} FOR TABLE {table.name}"
            [(version,)] = self._db.query("SELECT current_setting('server_version_num')::int")
            if version >= 180000:  # Without it, updates fail under REPLICA IDENTITY FULL.
                statement += " WITH (publish_generated_columns = stored)"
        elif self.identity() is None:
            statement = f"ALTER PUBLICATION {self._name} ADD TABLE {table.name}"
        else:
            return
        try:
            self._db.execute(statement)
        except Permanent as error:
            raise Permanent(f"{error}\nAsk the owner of the table to run: {statement}") from error

    def identity(self) -> str | None:
        """Changes whenever publishing may have been interrupted. None if the table is not published."""
        found = self._db.query(_PUBLICATION, [self._name])
        if not found:
            return None
        [(oid, version, has_all_operations, via_root)] = found
        table = self._table
        if not has_all_operations:
            raise self._unfit("leaves out some operations", "publish = 'insert, update, delete, truncate'")
        if via_root and any(part.is_parent or part.is_partition for part in table.parts):
            raise self._unfit("hides the truncation of partitions", "publish_via_partition_root = false")
        published: dict[int, str] = dict(self._db.query(_PUBLISHED, [self._name]))
        stored = {a.name for a in table.attributes if not a.generated}
        for part in table.parts:
            if part.is_parent:
                continue
            if part.oid not in published:
                return None
            entry = json.loads(published[part.oid])
            if entry.get("rowfilter") or not stored <= set(entry.get("attnames", stored)):
                raise Permanent(
                    f"The publication {self._name} leaves out rows or columns of {part.name}. "
                    "Publish the table without a column list or WHERE clause."
                )
        parts = {part.oid for part in table.parts}
        members = [member for part, member in self._db.query(_MEMBERS, [oid]) if part in parts]
        return fingerprint([table.oid, oid, version, members])

    def _unfit(self, problem: str, setting: str) -> Permanent:
        return Permanent(
            f"The publication {self._name} {problem}. Run: ALTER PUBLICATION {self._name} SET ({setting})"
        )
