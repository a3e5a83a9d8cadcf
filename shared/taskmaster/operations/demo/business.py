"""The sample's sources, and the trade that keeps changing them."""

import json
import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

_TOWNS = ("Bergen", "Cork", "Ghent", "Malmö", "Porto", "Tartu")
_CENTS = {"apples": 240, "bread": 310, "cheese": 875, "coffee": 1190, "honey": 650, "milk": 125, "tea": 420}
_TRADES = ("Bakery", "Café", "Canteen", "Hotel", "Kiosk")
_PLACES = ("Bridge", "Castle", "Harbour", "Market", "Park", "Station")
_SKIES = ("sun", "cloud", "rain", "fog")
_DAYS_AHEAD = range(7)
_FIRST_CUSTOMERS, _FIRST_ORDERS = 40, 2000

_TABLES = (
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, town TEXT NOT NULL)",
    """CREATE TABLE orders (
        id INTEGER PRIMARY KEY,
        customer_id INTEGER NOT NULL REFERENCES customers,
        product TEXT NOT NULL,
        quantity INTEGER NOT NULL,
        cents INTEGER NOT NULL,
        status TEXT NOT NULL,
        updated_at TIMESTAMPTZ NOT NULL
    )""",
    "CREATE INDEX orders_by_update ON orders (updated_at)",
)


class Business:
    def __init__(self, folder: Path) -> None:
        self.forecasts = folder / "forecasts.json"
        self._shop = folder / "shop.db"
        self._supplier = folder / "supplier"

    def open(self) -> None:
        """Makes the sources that are missing, and leaves the others as they are."""
        self._supplier.mkdir(parents=True, exist_ok=True)
        with self._transaction() as db:
            if not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                _start_shop(db)
        if not self.forecasts.exists():
            self._forecast()
        for town in _TOWNS:
            if not self._stock_file(town).exists():
                self._drop_stock(town)

    def trade(self) -> None:
        """One moment of business."""
        with self._transaction() as db:
            if random.random() < 0.05:
                _add_customer(db)
            _advance_orders(db, "shipped", "delivered")
            _advance_orders(db, "placed", "shipped")
            for _ in range(random.randint(1, 2)):
                _add_order(db, "placed")
        self._forecast()
        self._drop_stock(random.choice(_TOWNS))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._shop)) as db, db:
            db.execute("PRAGMA journal_mode = WAL")  # Readers and the writer do not wait for each other.
            db.execute("BEGIN IMMEDIATE")
            yield db

    def _forecast(self) -> None:
        records = [
            {
                "town": town,
                "days_ahead": days,
                "sky": random.choice(_SKIES),
                "celsius": random.randint(-20, 250) / 10,
            }
            for town in _TOWNS
            for days in _DAYS_AHEAD
        ]
        write_whole(self.forecasts, json.dumps(records))

    def _stock_file(self, town: str) -> Path:
        return self._supplier / f"stock-{_TOWNS.index(town) + 1}.csv"

    def _drop_stock(self, town: str) -> None:
        lines = (f"{town},{product},{random.randint(0, 500)}\n" for product in _CENTS)
        write_whole(self._stock_file(town), "town,product,units\n" + "".join(lines))


def write_whole(file: Path, text: str) -> None:
    """Whoever reads the file meanwhile gets the old text or the new, never a part."""
    draft = file.with_name(f".{file.name}.draft")
    draft.write_text(text, encoding="utf-8")
    draft.replace(file)


def _start_shop(db: sqlite3.Connection) -> None:
    for statement in _TABLES:
        db.execute(statement)
    for _ in range(_FIRST_CUSTOMERS):
        _add_customer(db)
    for number in range(_FIRST_ORDERS, 0, -1):
        _add_order(db, "delivered" if number > 40 else "shipped" if number > 20 else "placed")


def _add_customer(db: sqlite3.Connection) -> None:
    name = f"{random.choice(_PLACES)} {random.choice(_TRADES)}"
    db.execute("INSERT INTO customers (name, town) VALUES (?, ?)", (name, random.choice(_TOWNS)))


def _add_order(db: sqlite3.Connection, status: str) -> None:
    product, quantity = random.choice(list(_CENTS)), random.randint(1, 12)
    db.execute(
        "INSERT INTO orders (customer_id, product, quantity, cents, status, updated_at)"
        " SELECT id, ?, ?, ?, ?, ? FROM customers ORDER BY random() LIMIT 1",
        (product, quantity, quantity * _CENTS[product], status, _now()),
    )


def _advance_orders(db: sqlite3.Connection, old: str, new: str) -> None:
    db.execute(
        "UPDATE orders SET status = ?, updated_at = ?"
        " WHERE id IN (SELECT id FROM orders WHERE status = ? ORDER BY id LIMIT ?)",
        (new, _now(), old, random.randint(1, 2)),
    )


def _now() -> str:
    return datetime.now(UTC).isoformat(" ", "microseconds")
