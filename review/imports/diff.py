"""What importing a file of mappings would do to a list. Nothing here writes."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from django.db.models import Q

from mapper.bulk import reported_chunks
from mapper.codelists import files, reading
from mapper.codelists.changes import DECISIVE
from mapper.codelists.keys import Keying
from mapper.codelists.models import CodeList
from mapper.codelists.problems import Problems
from mapper.codelists.rows import CodeRow
from mapper.errors import UserError
from mapper.progress import Progress, silent
from review.decisions.targets import LiveTargets, with_vocabularies
from review.formats import usagi
from review.imports import cautions, matching, previews
from review.models import CodeState, Equivalence, Status, Target
from review.models.decisions import DONE
from review.records import cdm, snapshot
from review.records.parsing import ImportOptions, ParsedFile
from review.records.types import MAPPED, Record

UNKNOWN_TARGET = "A target is not in the loaded vocabulary. It is kept and marked, and stays out of ETL exports."
NOT_STANDARD = "A target is not a valid standard concept. It is kept and marked, and stays out of ETL exports."
CHANGED = "A code's {0} in the file is not the list's, so its answer comes in as reopened, for a person to confirm."
OTHER_NAME = "A code's description in the file is not its name in the list. The list keeps its name."
DIRECTION = "Teams use WIDER and NARROWER both ways. Here, WIDER means that the concept is the more general."
ARCHIVED = "A code is archived in this list, so its row is skipped. Bring the code back to import its answer."
OTHER_CDM_CELL = "A code has another source concept id or other dates in the list, and keeps those."
_MACHINE = re.compile(
    r"(?<![a-z])(auto(matic|mated|mapper|mapped)?|etl|bot|script|machine|system)(?![a-z])", re.IGNORECASE
)

# A code of the file, and the list's record of it if there is one.
Pair = tuple[Record, Record | None]


@dataclass
class Disagreement:
    incoming: Record
    current: Record
    taken: bool = False

    @property
    def token(self) -> str:
        """The conflict's id. It changes when the code does, and an undo restores it."""
        return f"{self.current.id}:{self.current.last_id}"


@dataclass
class ImportPlan:
    found: ParsedFile
    keying: Keying
    # Every code of the file. One that the list has already carries its id and version.
    records: list[Record] = field(default_factory=list)
    # The file's answers that will be recorded.
    answers: list[Record] = field(default_factory=list)
    # Undecided codes that take the file's suggestions, as (incoming, current).
    drafts: list[tuple[Record, Record | None]] = field(default_factory=list)
    # The list's codes, with the source concept ids and dates that come with the file's answers.
    with_cdm_columns: list[CodeRow] = field(default_factory=list)
    conflicts: list[Disagreement] = field(default_factory=list)
    unchanged: int = 0
    # The list's codes that the file does not mention, and how many of those nobody has answered.
    absent: int = 0
    absent_unreviewed: int = 0
    authors: Counter[str] = field(default_factory=Counter)
    machines: set[str] = field(default_factory=set)
    # How many of the answers have a target that contradicts the code, such as by its unit.
    contradictions: int = 0
    # A digest of all that the import does, whichever conflicts are then ticked.
    digest: str = ""

    @property
    def suggested(self) -> list[Record]:
        """The undecided codes that get a suggestion which they did not have."""
        return [r for r, here in self.drafts if r.suggestions and (here is None or here.row.suggested != r.suggestions)]

    @property
    def changes_anything(self) -> bool:
        return bool(
            self.answers or self.suggested or self.with_cdm_columns or any(not record.id for record in self.records)
        )

    @property
    def conflicts_digest(self) -> str:
        return hashlib.sha256(" ".join(conflict.token for conflict in self.conflicts).encode()).hexdigest()[:20]


def plan(found: ParsedFile, code_list: CodeList, options: ImportOptions, progress: Progress = silent) -> ImportPlan:
    """`code_list` is unsaved if the import will create it."""
    snapshot.live_release()
    if found.free_columns:
        files.check_code_column(found.table, found.columns, options, code_list, found.problems)
    current = list(snapshot.records(code_list, progress, drafts=False)) if code_list.pk else []
    result = ImportPlan(found, _keying(found, code_list, bool(current), options))
    _mark_machines(result, options)
    pairs = _without_archived(matching.pair(found, current, result.keying), code_list, found.problems)
    _check_targets([record for record, _ in pairs], code_list, found.problems, progress)
    accepted = _auto_accepts(code_list, found.source_vocabulary)
    taken = set(options.take)
    for record, here in pairs:
        if here:
            record.id, record.version = here.id, here.version
        _settle(record, accepted.get(here.code if here else record.code, {}), options)
        result.records.append(record)
        if here and cautions.hides_an_answer(code_list, here):
            cautions.leave_alone(record, found.problems)
            continue
        if not options.skip_review and not (here and _agrees(record, here, found) and not _changes_hands(record, here)):
            cautions.hold_for_review(record, code_list, found.problems)
        _place(result, record, here)
    result.digest = _digest(result)
    for conflict in result.conflicts:
        if options.overwrite or conflict.token in taken:
            conflict.taken = True
            _take_answer(result, conflict.incoming, conflict.current)
    untaken = [conflict.incoming for conflict in result.conflicts if not conflict.taken]
    result.contradictions = cautions.check_meaning(
        [*result.answers, *untaken], current, code_list, found.problems, progress
    )
    mentioned = {record.id for record in result.records}
    absent = [record.status for record in current if record.id not in mentioned]
    result.absent, result.absent_unreviewed = len(absent), absent.count(Status.NOT_REVIEWED)
    return result


def _without_archived(pairs: list[Pair], code_list: CodeList, problems: Problems) -> list[Pair]:
    """Archived codes are not among the list's records, so they would be taken for new ones."""
    archived = CodeState.objects.filter(code_list=code_list.pk or 0, shown=Status.ARCHIVED)
    names = set(chain.from_iterable(archived.values_list("code__key", "code__export_code")))
    kept = []
    for record, here in pairs:
        if names and here is None and not names.isdisjoint((record.code, code_list.keying.key(record.row))):
            problems.add(ARCHIVED, record.row.line, record.code)
        else:
            kept.append((record, here))
    return kept


def _digest(result: ImportPlan) -> str:
    def said(record: Record) -> tuple[object, ...]:
        return record.code, record.id, record.status, record.settled, sorted(record.mapping)

    return previews.digest(
        chain(
            (result.keying, [record.code for record in result.records if not record.id]),
            map(said, (*result.answers, *result.suggested)),
            ((row.code, row.extra) for row in result.with_cdm_columns),
            ((conflict.token, said(conflict.incoming)) for conflict in result.conflicts),
        )
    )


def _keying(found: ParsedFile, code_list: CodeList, has_codes: bool, options: ImportOptions) -> Keying:
    before = code_list.keying
    keying = before if has_codes else found.keying or before
    if options.key:
        named = reading.key_columns(found.table.headers, found.columns, options.key)
        keying = keying._replace(columns=tuple(column.replace(usagi.ADD_INFO, "") for column in named))
    keying = Keying(keying.columns, options.separator or keying.separator, options.short_codes or keying.short_codes)
    if has_codes and keying != before:
        raise UserError(f"The list already exports its codes as {before.pattern}, and an import cannot change that.")
    return keying


def _mark_machines(result: ImportPlan, options: ImportOptions) -> None:
    decided = [record for record in result.found.records if record.status != Status.NOT_REVIEWED]
    result.authors.update(record.author for record in decided if not record.machine)
    guessed = filter(_MACHINE.search, result.authors)
    result.machines = set(guessed if options.machines is None else options.machines)
    for record in decided:
        record.machine |= record.author in result.machines
        if options.suggestions:
            record.status, record.machine = Status.NOT_REVIEWED.value, False


def _check_targets(records: Sequence[Record], code_list: CodeList, problems: Problems, progress: Progress) -> None:
    for page in reported_chunks(records, progress, "Checking targets", snapshot.PAGE):
        for record, targets in zip(page, with_vocabularies([record.targets for record in page]), strict=True):
            record.targets = targets
        snapshot.check_targets(page, code_list.project_id)
        for record in (record for record in page if len(record.targets) > 1):
            record.targets = tuple({target.identity: target for target in record.targets}.values())
        invalid = [(r, t) for r in page if r.status == Status.INVALID_TARGET for t in r.targets if not t.valid]
        live = LiveTargets((target for _, target in invalid), code_list.project_id)
        for record, target in invalid:
            problems.add(NOT_STANDARD if live.concept(target) else UNKNOWN_TARGET, record.row.line, str(target))


def _auto_accepts(code_list: CodeList, source_vocabulary: str) -> dict[str, dict[frozenset[int], bool]]:
    """By exported code: the event targets that the machine has ever given it here, and whether they are settled."""
    in_project = CodeList.objects.filter(project=code_list.project_id)
    lists = in_project.filter(Q(pk=code_list.pk or 0) | Q(source_vocabulary_id=source_vocabulary))
    events = Target.objects.filter(
        decision__code__code_list__in=lists, decision__status=Status.AUTO_ACCEPTED, role="MAPS_TO"
    ).exclude(decision__code__state__status=Status.APPROVED)
    columns = ("export_code", "state__decision_id", "state__settled")
    decisions: dict[tuple[str, int, bool], set[int]] = defaultdict(set)
    for pk, concept_id, code, standing, settled in events.values_list(
        "decision_id", "concept_id", *(f"decision__code__{column}" for column in columns)
    ):
        decisions[code, pk, settled and standing == pk].add(concept_id)
    found: dict[str, dict[frozenset[int], bool]] = defaultdict(dict)
    for (code, _, settled), concept_ids in sorted(decisions.items(), key=lambda item: item[0][2]):
        found[code][frozenset(concept_ids)] = settled
    return found


def _settle(record: Record, accepted: dict[frozenset[int], bool], options: ImportOptions) -> None:
    """Say whose answer it is, and whether it may reach the ETL."""
    if record.if_valid:  # The answer comes back when its target does, on the terms of this import.
        _settle(valid := replace(record, **record.if_valid, if_valid={}), accepted, options)
        record.machine, record.if_valid = valid.machine, {"status": valid.status, "settled": valid.settled}
    if accepted and record.status in MAPPED and not record.author and not record.machine:
        events = frozenset(target.concept_id or 0 for target in record.events)
        if events in accepted:  # It was exported from here in a format that names no author.
            record.machine, record.settled = True, accepted[events]
    if record.status in MAPPED:
        record.status = (Status.AUTO_ACCEPTED if record.machine else Status.APPROVED).value
    elif record.status in (Status.NO_MATCH, Status.NOT_CLINICAL) and record.targets:
        record.targets = ()
    record.settled &= record.status in DONE and not (record.machine and options.hold_machines)


def _place(result: ImportPlan, record: Record, here: Record | None) -> None:
    problems, line = result.found.problems, record.row.line
    if here is None:
        files.check_export_code(
            result.keying.export_code(record.row, result.keying.key(record.row), set()),
            record.row,
            result.keying,
            problems,
        )
    if record.status == Status.NOT_REVIEWED:
        if here is None or here.status == Status.NOT_REVIEWED:
            result.drafts.append((record, here))
            if record.comment and not (here and here.comment):  # Its history shows the comment to the next reviewer.
                result.answers.append(record)
        return
    if record.equivalence in (Equivalence.WIDER, Equivalence.NARROWER):
        problems.add(DIRECTION, line, f"“{record.code}” is {record.equivalence}")
    if here and not _agrees(record, here, result.found):
        _reopen_if_changed(record, here, result.found)
    if here is None or here.status == Status.NOT_REVIEWED:
        _take_answer(result, record, here)
    elif _agrees(record, here, result.found):
        _fill_cdm_columns(result, record, here)
        if _changes_hands(record, here):
            result.answers.append(record)
        else:
            result.unchanged += 1
    elif here.machine and not here.settled and here.status == Status.AUTO_ACCEPTED and not record.machine:
        _take_answer(result, record, here)
    else:
        result.conflicts.append(Disagreement(record, here))


def _take_answer(result: ImportPlan, record: Record, here: Record | None) -> None:
    result.answers.append(record)
    if here and (cells := cdm.kept_cells(record, here)):
        result.with_cdm_columns.append(replace(here.row, extra=cells))


def _fill_cdm_columns(result: ImportPlan, record: Record, here: Record) -> None:
    """The answers agree, so the file may add to what the list has, but not replace it."""
    cells = cdm.stated_cells(record, here)
    for column in [column for column in cells if here.row.extra.get(column)]:
        result.found.problems.add(OTHER_CDM_CELL, record.row.line, f"“{record.code}”: {cells.pop(column)}")
    if cells:
        result.with_cdm_columns.append(replace(here.row, extra=cells))


def _agrees(record: Record, here: Record, found: ParsedFile) -> bool:
    # A file that gives no value or unit does not conflict with the one that a linked list gives.
    unsaid = set(here.linked_roles) - {target.role for target in record.targets}
    comparable = here.events if found.events_only else [t for t in here.targets if t.role not in unsaid]
    return (
        (record.status == here.status or {record.status, here.status} == MAPPED)
        and record.mapping == {target.identity for target in comparable}
        and record.equivalence in ("", here.equivalence)
        and record.comment in ("", here.comment)
    )


def _changes_hands(record: Record, here: Record) -> bool:
    """A person has confirmed the machine's answer, or an author turns out to be a machine."""
    if here.machine:
        return not record.machine and record.author != here.author and bool(record.author)
    return record.machine and bool(record.author) and record.author == here.author


def _reopen_if_changed(record: Record, here: Record, found: ParsedFile) -> None:
    for column in (column for column in DECISIVE if matching.differs(record.row, here.row, column)):
        detail = f"“{record.row.value(column)}” in the file, “{here.row.value(column)}” in the list"
        if column == "name" and not found.exact_names:
            if not here.name.startswith(record.name):
                found.problems.add(OTHER_NAME, record.row.line, detail)
        elif record.status in DONE:
            found.problems.add(CHANGED.format(column), record.row.line, detail)
            record.status, record.settled = Status.REOPENED.value, False
        else:
            record.if_valid = {}
