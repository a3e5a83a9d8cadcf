"""A CDC task in miniature, with a copy of the table that its loads are applied to."""

from taskmaster.connectors.cdc.feeds import open_feed
from taskmaster.connectors.columns import CHANGE_FIELDS, DELETE, OPERATION, schema_of


class Replica:
    def __init__(self, db, table, owner):
        self.db, self.table, self.owner = db, table, owner
        self.mark = self.feed = None
        self.rows = {}
        self.notices = []
        self.batches = []

    def open(self):
        self.notices = []
        return open_feed(self.db, self.table, self.owner, self.mark, self.notices.append)

    def load(self, acknowledge=True, meanwhile=lambda: None):
        """The delivered rows, as tuples of the operation and the values."""
        feed = self.feed = self.open()
        meanwhile()
        self.batches = list(feed.batches())
        names = [column.name for column in feed.columns]
        if feed.is_snapshot:
            self.rows = {}
        changes = []
        for batch in self.batches:
            assert list(batch.schema) == [*CHANGE_FIELDS, *schema_of(feed.columns)]
            batch.validate(full=True)
            for row in batch.to_pylist():
                changes.append((row[OPERATION], *(row[name] for name in names)))
                if row[OPERATION] == DELETE:
                    self.rows.pop(self._key(row), None)
                else:
                    self.rows[self._key(row)] = row
        self.mark = feed.mark
        if acknowledge:
            feed.acknowledge()
        return changes

    def assert_equals_source(self):
        columns = self.feed.columns
        source = [row for batch in self.db.read(self.table, columns) for row in batch.to_pylist()]
        # As text, so that NaN equals itself and types count.
        copy = {key: [repr(row.get(c.name)) for c in columns] for key, row in self.rows.items()}
        expected = {self._key(row): list(map(repr, row.values())) for row in source}
        assert copy == expected, f"{copy} is not {expected}"

    def _key(self, row):
        return tuple(row[column.name] for column in self.feed.columns if column.in_primary_key)
