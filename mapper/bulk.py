"""Writing many rows without holding the database for long.

The ORM's bulk methods build their SQL inside the transaction, which takes several times as long as running it. A
`Statement` is built beforehand, so on SQLite other writers get their turn while the next one is being built.
"""

import json
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from django.db import connection, models, transaction

BATCH_SIZE = 1000

T = TypeVar("T")
_turns = threading.local()


class Statement(NamedTuple):
    sql: str
    rows: list[list[Any]]

    def execute(self) -> None:
        if self.rows:
            with connection.cursor() as cursor:
                cursor.executemany(self.sql, self.rows)


@contextmanager
def turn() -> Iterator[None]:
    """One of many transactions in a row. SQLite's writers poll for the lock, so it is left free a third of the time."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        time.sleep(max(0.0, getattr(_turns, "next", 0.0) - time.monotonic()))
    with transaction.atomic():
        began = time.monotonic()
        yield
    _turns.next = time.monotonic() + (time.monotonic() - began) / 2


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    for start in range(0, len(items), BATCH_SIZE):
        yield items[start : start + BATCH_SIZE]


def insert(model: type[models.Model], rows: Sequence[Mapping[str, Any]]) -> Statement:
    """Rows name the same fields, by attribute name (`code_id`). The other fields take their defaults."""
    names = rows[0] if rows else ()
    computed = (models.AutoField, models.GeneratedField)
    fields = [field for field in model._meta.concrete_fields if not isinstance(field, computed)]
    given = [field for field in fields if field.attname in names]
    others = [field for field in fields if field.attname not in names]
    defaults = [_adapter(field)(field.get_default()) for field in others]
    columns = ", ".join(_quote(field.column) for field in given + others)
    sql = f"INSERT INTO {_quote(model._meta.db_table)} ({columns}) VALUES ({', '.join(['%s'] * len(fields))})"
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


def _values(fields: Sequence[models.Field], rows: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    adapters = [(field.attname, _adapter(field)) for field in fields]
    return [[adapt(row[name]) for name, adapt in adapters] for row in rows]


def _adapter(field: models.Field) -> Callable[[Any], Any]:
    if isinstance(field, models.JSONField):
        return json.dumps
    if isinstance(field, models.DateField):
        return lambda value: field.get_db_prep_save(value, connection)
    return lambda value: value


def _quote(name: str | None) -> str:
    return connection.ops.quote_name(str(name))
