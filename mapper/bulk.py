"""Writing many rows without holding the database for long.

The ORM's bulk methods build their SQL inside the transaction, which takes several times as long as running it. A
`Statement` is built beforehand, so on SQLite other writers get their turn while the next one is being built.
"""

import gc
import json
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction

from mapper.progress import Progress

# The number of rows in one transaction. A reviewer's save waits for at most one such chunk.
CHUNK_SIZE = 500
# A waiting SQLite writer polls at least this often at first, so no pause between turns is shorter.
_LEAST_PAUSE = 0.026
_THRESHOLDS = gc.get_threshold()

T = TypeVar("T")
_turns = threading.local()


class Statement(NamedTuple):
    sql: str
    rows: Sequence[Sequence[Any]]

    def execute(self) -> None:
        if not self.rows:
            return
        with connection.cursor() as cursor:
            if self.sql.startswith("COPY"):
                with connection.wrap_database_errors, cursor.copy(self.sql) as copy:
                    for row in self.rows:
                        copy.write_row(row)
            else:
                cursor.executemany(self.sql, self.rows)


@contextmanager
def many_rows() -> Iterator[None]:
    """Around work that holds a whole file in memory and writes it.

    A full garbage collection would visit every row, for seconds and perhaps within a transaction. And each batch
    touches pages all over the indexes, which SQLite would by default spill early and copy out of its log every time.
    """
    gc.set_threshold(*_THRESHOLDS[:2], 2**30)
    try:
        with _pragmas(cache_size=-65_536, wal_autocheckpoint=16_000):
            yield
    finally:
        gc.set_threshold(*_THRESHOLDS)


@contextmanager
def _pragmas(**values: int) -> Iterator[None]:
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in values}

    def apply(chosen: dict[str, int]) -> None:
        with connection.cursor() as cursor:
            for name, value in chosen.items():
                cursor.execute(f"PRAGMA {name} = {value}")

    apply(values)
    try:
        yield
    finally:
        apply(usual)


@contextmanager
def turn() -> Iterator[None]:
    """One transaction of a long series. On SQLite, it leaves the lock free a third of the time for other writers."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(max(0.0, getattr(_turns, "next", 0.0) - time.monotonic()))
    with transaction.atomic():
        began = time.monotonic()
        yield
    _turns.next = time.monotonic() + max((time.monotonic() - began) / 2, _LEAST_PAUSE)


def chunks(items: Iterable[T], size: int | None = None) -> Iterator[list[T]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, size or CHUNK_SIZE)):
        yield chunk


def reported_chunks(items: Sequence[T], progress: Progress, message: str, size: int | None = None) -> Iterator[list[T]]:
    """`chunks`, with a report of progress before each."""
    for number, chunk in enumerate(chunks(items, size)):
        progress(number * (size or CHUNK_SIZE), len(items), message)
        yield chunk


def insert(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> Statement:
    """Rows name the same fields, by attribute name (`code_id`). The other fields take their defaults."""
    names = rows[0] if rows else ()
    computed = (models.AutoField, models.GeneratedField)
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, computed)]
    given = [field for field in fields if field.attname in names]
    others = [field for field in fields if field.attname not in names]
    defaults = tuple(_adapted(field, [field.get_default()])[0] for field in others)
    into = f"{_quote(model._meta.db_table)} ({', '.join(_quote(field.column) for field in given + others)})"
    sql = f"INSERT INTO {into} VALUES ({', '.join(['%s'] * len(fields))})"
    if connection.vendor == "postgresql":
        sql = f"COPY {into} FROM STDIN"
    return Statement(sql, [values + defaults for values in _values(given, rows)])


def update(model: type[models.Model], rows: Mapping[int, Mapping[str, Any]]) -> list[Statement]:
    """New values by primary key. Each row may name different fields."""
    groups: dict[tuple[str, ...], list[int]] = {}
    for pk, row in rows.items():
        if row:
            groups.setdefault(tuple(row), []).append(pk)
    statements = []
    for names, pks in groups.items():
        fields = [field for field in model._meta.concrete_fields if field.attname in names]
        changes = ", ".join(f"{_quote(field.column)} = %s" for field in fields)
        sql = f"UPDATE {_quote(model._meta.db_table)} SET {changes} WHERE {_quote(model._meta.pk.column)} = %s"
        values = _values(fields, [rows[pk] for pk in pks])
        statements.append(Statement(sql, [[*row, pk] for row, pk in zip(values, pks, strict=True)]))
    return statements


def _values(fields: Sequence[models.Field], rows: Sequence[Mapping[str, Any]]) -> Iterator[tuple[Any, ...]]:
    return zip(*(_adapted(field, [row[field.attname] for row in rows]) for field in fields), strict=True)


def _adapted(field: models.Field, values: list[Any]) -> list[Any]:
    if isinstance(field, models.JSONField):
        return ["[]" if value == [] else json.dumps(value) for value in values]
    if isinstance(field, models.DateField):
        # The connection is fetched once, because the `connection` proxy would look it up for each value.
        database = connections[DEFAULT_DB_ALIAS]
        return [field.get_db_prep_save(value, database) for value in values]
    return values


def _quote(name: str | None) -> str:
    return connection.ops.quote_name(str(name))
