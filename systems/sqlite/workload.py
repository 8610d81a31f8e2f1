"""Load an order book into SQLite, query it, check every answer, and print where the time went as JSON.

Usage: workload.py FOLDER NAME=VALUE...
"""

from __future__ import annotations

import _sqlite3
import ctypes
import json
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from ctypes import CFUNCTYPE, POINTER, Structure, byref, c_int, c_void_p
from typing import Any

ORDERS = 24_000
CUSTOMERS = 2_000
PRODUCTS = 500
CUSTOMER_LOOKUPS = 550
ORDER_FETCHES = 12_000

INDEXES = {
    "none": "",
    "customer": "CREATE INDEX by_customer ON orders (customer);",
    "covering": "CREATE INDEX by_customer ON orders (customer, cents);",
}
SCHEMA = """
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, region INTEGER NOT NULL);
    CREATE TABLE products (id INTEGER PRIMARY KEY, name TEXT NOT NULL, category INTEGER NOT NULL);
    CREATE TABLE orders (
        id INTEGER PRIMARY KEY, customer INTEGER NOT NULL, product INTEGER NOT NULL, cents INTEGER NOT NULL, note TEXT
    );
    CREATE VIEW invoices AS
        SELECT o.id, c.name AS customer, c.region, p.name AS product, p.category, o.cents, o.note
        FROM orders AS o JOIN customers AS c ON c.id = o.customer JOIN products AS p ON p.id = o.product;
"""
LOOKUP = "SELECT count(*), sum(cents) FROM orders WHERE customer = ?"
FETCH = "SELECT customer, product, cents FROM invoices WHERE id = ?"
GROUP = "SELECT product, count(*), sum(cents) FROM orders GROUP BY product ORDER BY product"

Order = tuple[int, int, int, int, str]
Rows = list[tuple[object, ...]]


class OrderBook:
    """The data and the requests, the same on every run, with the right answers worked out without SQLite."""

    def __init__(self) -> None:
        self.customers = [(n, f"customer {n}", n % 12) for n in range(CUSTOMERS)]
        self.products = [(n, f"product {n}", n % 30) for n in range(PRODUCTS)]
        # Multiples of large primes scatter the keys, as real orders do.
        self.orders: list[Order] = [
            (n, n * 7919 % CUSTOMERS, n * 104_729 % 9973 % PRODUCTS, n * 613 % 20_000, "leave at the front desk")
            for n in range(ORDERS)
        ]
        self.wanted_customers = [n * 37 % CUSTOMERS for n in range(CUSTOMER_LOOKUPS)]
        self.wanted_orders = [n * 15_485_863 % ORDERS for n in range(ORDER_FETCHES)]

    def answers(self) -> dict[str, Rows]:
        by_customer = _count_and_sum((customer, cents) for _, customer, _, cents, _ in self.orders)
        by_product = _count_and_sum((product, cents) for _, _, product, cents, _ in self.orders)
        fetched = (self.orders[n] for n in self.wanted_orders)
        return {
            "load": [(ORDERS,)],
            "lookup": [by_customer[customer] for customer in self.wanted_customers],
            "fetch": [(self.customers[order[1]][1], self.products[order[2]][1], order[3]) for order in fetched],
            "group": [(product, *by_product[product]) for product in sorted(by_product)],
        }


def _count_and_sum(amounts: Iterable[tuple[int, int]]) -> dict[int, tuple[int, int]]:
    totals: dict[int, tuple[int, int]] = {}
    for key, cents in amounts:
        count, total = totals.get(key, (0, 0))
        totals[key] = count + 1, total + cents
    return totals


CACHE_MISSES, FULL_SCAN_STEPS, ROW = 8, 1, 100  # of sqlite3.h

Open = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_void_p), c_int, c_void_p)
Sync = CFUNCTYPE(c_int, c_void_p, c_int)
OnConnect = CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)


class FileSystem(Structure):
    """The start of sqlite3_vfs."""

    _fields_ = (("sizes", c_int * 3), ("links", c_void_p * 3), ("open", c_void_p))


class FileMethods(Structure):
    """sqlite3_io_methods."""

    _fields_ = (("version", c_int), ("before", c_void_p * 4), ("sync", c_void_p), ("after", c_void_p * 13))


class Status:
    """What SQLite's C interface tells of the next connection, and Python's module does not.

    Raises AttributeError in a Python that has SQLite built in, and hides its functions.
    """

    def __init__(self) -> None:
        self.syncs, self.sync_time_s = 0, 0.0
        self._library = ctypes.CDLL(getattr(_sqlite3, "__file__", None))
        self._library.sqlite3_vfs_find.restype = POINTER(FileSystem)
        self._database = c_void_p()
        self._timed_methods: dict[int, FileMethods] = {}
        self._callbacks: list[Any] = []  # C holds no reference to them

        self._on_connect = self._callback(OnConnect, self._connected)
        self._library.sqlite3_auto_extension(self._on_connect)
        self._file_system = self._library.sqlite3_vfs_find(None).contents
        self._plain_open = self._file_system.open
        self._file_system.open = self._callback(Open, self._open)

    def close(self) -> None:
        """After the connection."""
        self._file_system.open = self._plain_open
        self._library.sqlite3_cancel_auto_extension(self._on_connect)

    def cache_misses(self) -> int:
        count = c_int()
        self._library.sqlite3_db_status(self._database, CACHE_MISSES, byref(count), byref(c_int()), 0)
        return count.value

    def rows_scanned_by(self, query: str) -> int:
        """Runs it once more, to count the rows that it steps over for want of an index."""
        library, statement = self._library, c_void_p()
        library.sqlite3_prepare_v2(self._database, query.encode(), -1, byref(statement), None)
        while library.sqlite3_step(statement) == ROW:
            pass
        steps = int(library.sqlite3_stmt_status(statement, FULL_SCAN_STEPS, 0))
        library.sqlite3_finalize(statement)
        return steps

    def _connected(self, database: int, *_: object) -> int:
        self._database = c_void_p(database)
        return 0

    def _open(self, file_system: int, name: int, file: Any, flags: int, flags_out: int) -> int:
        """A file starts with the address of its methods. It gets a copy of them, in which `sync` is timed."""
        status = int(Open(self._plain_open)(file_system, name, file, flags, flags_out))
        if plain := file[0]:
            if plain not in self._timed_methods:
                methods = self._timed_methods[plain] = FileMethods.from_buffer_copy(FileMethods.from_address(plain))
                methods.sync = self._callback(Sync, self._timed(Sync(methods.sync)))
            file[0] = ctypes.addressof(self._timed_methods[plain])
        return status

    def _timed(self, sync: Callable[[int, int], int]) -> Callable[[int, int], int]:
        def timed(file: int, flags: int) -> int:
            began_s = time.perf_counter()
            status = sync(file, flags)
            self.syncs, self.sync_time_s = self.syncs + 1, self.sync_time_s + time.perf_counter() - began_s
            return status

        return timed

    def _callback(self, kind: Any, function: Callable[..., int]) -> c_void_p:
        self._callbacks.append(kind(function))
        return ctypes.cast(self._callbacks[-1], c_void_p)


def connect(folder: str, settings: dict[str, str]) -> sqlite3.Connection:
    database = sqlite3.connect(
        f"{folder}/orders.db", isolation_level=None, cached_statements=int(settings["statement_cache"])
    )
    pragmas = {  # the page size and the locking mode must come before the journal mode
        "page_size": int(settings["page_size"]),
        "locking_mode": settings["locking_mode"],
        "journal_mode": settings["journal_mode"],
        "synchronous": ["off", "normal", "full", "extra"].index(settings["synchronous"]),
        "cache_size": -int(settings["cache_kib"]),
        "temp_store": ["default", "file", "memory"].index(settings["temp_store"]),
    }
    for name, value in pragmas.items():
        database.execute(f"PRAGMA {name} = {value}").fetchall()
        if database.execute(f"PRAGMA {name}").fetchall() != [(value,)]:  # SQLite ignores what it cannot use
            raise SystemExit(f"SQLite did not accept {name} = {value}.")
    database.execute(f"PRAGMA mmap_size = {int(settings['mmap_mib']) << 20}").fetchall()
    database.executescript(f"BEGIN; {SCHEMA} {INDEXES[settings['index']]} COMMIT;")
    return database


def load(database: sqlite3.Connection, book: OrderBook, batch_size: int) -> Rows:
    database.execute("BEGIN")
    database.executemany("INSERT INTO customers VALUES (?, ?, ?)", book.customers)
    database.executemany("INSERT INTO products VALUES (?, ?, ?)", book.products)
    database.execute("COMMIT")
    for start in range(0, ORDERS, batch_size):
        database.execute("BEGIN")
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, ?, ?)", book.orders[start : start + batch_size])
        database.execute("COMMIT")
    database.execute("BEGIN")  # the queries that follow read one snapshot
    return database.execute("SELECT count(*) FROM orders").fetchall()


def run(folder: str, settings: dict[str, str], book: OrderBook) -> dict[str, float]:
    try:
        status = Status()
    except AttributeError:
        with closing(connect(folder, settings)) as database:
            return measure(database, settings, book, None)
    with closing(status), closing(connect(folder, settings)) as database:
        status.syncs, status.sync_time_s = 0, 0.0  # making the tables is not timed
        return measure(database, settings, book, status)


def measure(
    database: sqlite3.Connection, settings: dict[str, str], book: OrderBook, status: Status | None
) -> dict[str, float]:
    phases: dict[str, Callable[[], Rows]] = {
        "load": lambda: load(database, book, int(settings["batch_size"])),
        "lookup": lambda: [database.execute(LOOKUP, (n,)).fetchone() for n in book.wanted_customers],
        "fetch": lambda: [database.execute(FETCH, (n,)).fetchone() for n in book.wanted_orders],
        "group": lambda: database.execute(GROUP).fetchall(),
    }
    times_ms, results = {}, {}
    for name, phase in phases.items():
        started = time.perf_counter()
        results[name] = phase()
        times_ms[name] = 1000 * (time.perf_counter() - started)
    counts = {}
    if status:
        counts["cache_misses"] = status.cache_misses()
        counts["rows_scanned"] = status.rows_scanned_by(LOOKUP.replace("?", "0"))
    # Closing writes back what WAL mode put off, so it belongs to the load.
    started = time.perf_counter()
    database.close()
    times_ms["load"] += 1000 * (time.perf_counter() - started)
    if status:  # only the load writes
        counts["syncs"], times_ms["sync"] = status.syncs, 1000 * status.sync_time_s
        times_ms["load"] -= times_ms["sync"]

    for name, expected in book.answers().items():
        if results[name] != expected:
            raise SystemExit(f"The {name} phase returned wrong rows.")
    return (
        counts | {f"{name}_time": time_ms for name, time_ms in times_ms.items()} | {"latency": sum(times_ms.values())}
    )


if __name__ == "__main__":
    readings = run(sys.argv[1], dict(argument.split("=", 1) for argument in sys.argv[2:]), OrderBook())
    sys.stdout.write(json.dumps(readings) + "\n")
