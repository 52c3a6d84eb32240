"""Adding codes to a list and changing them: all or nothing, and never in a long transaction.

New codes are written above `CodeList.visible_through`, and changes to old ones as PendingChanges. One short
transaction then commits the import. What an import leaves before that is dropped by the next one; what it leaves
after that is finished by the next one, or by a job.
"""

import re
import threading
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from django.conf import settings
from django.db import transaction
from django.db.models import Max, QuerySet
from filelock import FileLock

from mapper import bulk
from mapper.accounts.models import User
from mapper.codelists import changes, columns, reading, sample, tables
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList, PendingChange, SourceCode
from mapper.codelists.problems import Problems
from mapper.codelists.rows import FIELDS, TEXT_FIELDS, CodeRow
from mapper.errors import UserError
from mapper.progress import Progress, silent
from mapper.ranking.models import Candidates
from review.models import CodeState

__all__ = ["CodeRow", "Keying", "codes_add", "get_or_create_list", "load_sample_list", "staging"]

_RANKED_BY = {*TEXT_FIELDS, "supplied", "suggested"}


@dataclass
class _Import:
    keying: Keying
    extra_columns: list[str]


class _Open(threading.local):
    def __init__(self) -> None:
        self.imports: dict[int, _Import] = {}


_open = _Open()


def list_name(name: str) -> str:
    name = " ".join(name.split())
    if not 0 < len(name) <= 200 or not name.isprintable():
        raise UserError("A list's name must be 1 to 200 printable characters.")
    return name


def vocabulary_id_for(name: str) -> str:
    """A `source_vocabulary_id` that fits the CDM and that no other list has."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    found = base = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")[:20] or "Local"
    taken = set(CodeList.objects.values_list("source_vocabulary_id", flat=True))
    for number in range(2, len(taken) + 2):
        if found in taken:
            found = f"{base[: 19 - len(str(number))]}_{number}"
    return found


def get_or_create_list(name: str) -> CodeList:
    name = list_name(name)
    defaults = {"source_vocabulary_id": lambda: vocabulary_id_for(name)}
    return CodeList.objects.get_or_create(name=name, defaults=defaults)[0]


def load_sample_list() -> CodeList:
    """The demo's list. Loading it again changes nothing."""
    table = tables.read_table(sample.PATH)
    code_list = CodeList.objects.get_or_create(name=sample.NAME, defaults={"source_vocabulary_id": "SAMPLE"})[0]
    codes_add(code_list, reading.parse(table, columns.guess(table.headers), Problems()))
    return code_list


@contextmanager
def staging(code_list: CodeList) -> Iterator[None]:
    """One import. Codes added inside, and whatever is recorded on them, appear together when it ends without error.

    Imports into one list take turns. The lock is the operating system's, so it ends with a killed process.
    """
    if code_list.pk in _open.imports:
        yield
        return
    with FileLock(settings.LEVERET_HOME / "locks" / f"list-{code_list.pk}.lock"):
        _recover(code_list)
        staged = _open.imports[code_list.pk] = _Import(code_list.keying, code_list.extra_columns)
        try:
            yield
            _commit(code_list, staged)
        except Exception:
            if not transaction.get_connection().needs_rollback:
                _recover(code_list)
            raise
        finally:
            del _open.imports[code_list.pk]
        _apply_committed(code_list)


def codes_add(
    code_list: CodeList,
    rows: Sequence[CodeRow],
    *,
    keying: Keying | None = None,
    refresh: Collection[str] = (),
    whole: bool = False,
    user: User | None = None,
    progress: Progress = silent,
) -> list[int]:
    """Add the codes that are new, and return each row's id. Rows with one key are one code, and the first counts.

    A code that is already there takes only the fields named in `refresh`. Call this once per `staging`.
    """
    with staging(code_list):
        plan = changes.plan(code_list, rows, keying or code_list.keying, refresh=refresh, whole=whole)
        return stage(code_list, plan, progress=progress)


def stage(code_list: CodeList, plan: changes.Plan, *, progress: Progress = silent) -> list[int]:
    """Write a plan that was made inside this `staging`."""
    staged = _open.imports[code_list.pk]
    staged.keying, staged.extra_columns = plan.keying, plan.extra_columns
    ids, done, total = dict(plan.ids), 0, len(plan.new) + len(plan.changes)
    for new in bulk.batches(plan.new):
        progress(done, total, "Saving codes")
        ids.update(_insert(code_list, new))
        done += len(new)
    for changed in bulk.batches(sorted(plan.changes, key=lambda change: not change.reopen)):
        progress(done, total, "Saving codes")
        rows = [
            {"code_list_id": code_list.pk, "code_id": c.stored.id, "values": c.values, "reopen": c.reopen}
            for c in changed
        ]
        statement = bulk.insert(PendingChange, rows)
        with transaction.atomic():
            statement.execute()
        done += len(changed)
    return [ids[key] for key in plan.keys]


def _insert(code_list: CodeList, new: Sequence[changes.New]) -> dict[str, int]:
    rows = [
        {"code_list_id": code_list.pk, "key": key, "export_code": export_code} | {f: getattr(row, f) for f in FIELDS}
        for key, export_code, row in new
    ]
    codes = bulk.insert(SourceCode, rows)
    with transaction.atomic():
        last = _last_id(code_list)
        codes.execute()
        ids = dict(SourceCode.objects.filter(code_list=code_list, id__gt=last).values_list("key", "id"))
        states = [{"code_id": ids[n.key], "code_list_id": code_list.pk, "frequency": n.row.frequency or 0} for n in new]
        bulk.insert(CodeState, states).execute()
    return ids


def _last_id(code_list: CodeList) -> int:
    return SourceCode.objects.filter(code_list=code_list).aggregate(last=Max("id"))["last"] or 0


@transaction.atomic
def _commit(code_list: CodeList, staged: _Import) -> None:
    CodeList.objects.filter(pk=code_list.pk).update(
        visible_through=_last_id(code_list),
        extra_columns=staged.extra_columns,
        key_columns=list(staged.keying.columns),
        key_separator=staged.keying.separator,
        short_codes=staged.keying.short_codes,
        changes_committed=True,
    )
    _apply_batch(code_list)


def _recover(code_list: CodeList) -> None:
    _apply_committed(code_list)
    _delete(PendingChange.objects.filter(code_list=code_list))
    _delete(SourceCode.objects.filter(code_list=code_list, id__gt=code_list.visible_through))


def _delete(rows: QuerySet) -> None:
    while ids := list(rows.values_list("pk", flat=True)[:500]):
        rows.model.objects.filter(pk__in=ids).delete()


def _apply_committed(code_list: CodeList) -> None:
    code_list.refresh_from_db()
    while code_list.changes_committed:
        _apply_batch(code_list)
        code_list.refresh_from_db()


def _apply_batch(code_list: CodeList) -> None:
    pending = PendingChange.objects.filter(code_list=code_list)
    batch = list(pending.order_by("id").values_list("id", "code_id", "values", "reopen")[: bulk.BATCH_SIZE])
    values = {code_id: changed for _, code_id, changed, _ in batch}
    counts = {pk: {"frequency": changed["frequency"] or 0} for pk, changed in values.items() if "frequency" in changed}
    statements = bulk.update(SourceCode, values) + bulk.update(CodeState, counts)
    with transaction.atomic():
        for statement in statements:
            statement.execute()
        Candidates.objects.filter(
            code_id__in=[pk for pk, changed in values.items() if _RANKED_BY & set(changed)]
        ).delete()
        if batch:
            pending.filter(id__lte=batch[-1][0]).delete()
        if not pending.exists():
            CodeList.objects.filter(pk=code_list.pk).update(changes_committed=False)
