"""What an ETL must meet only once: a code of lists that share a source vocabulary id, and a source concept id."""

from collections import Counter
from collections.abc import Iterable, Iterator

from mapper.codelists.columns import listing
from mapper.errors import UserError
from mapper.vocabulary.models import LOCAL_IDS
from review.models import Status
from review.records.types import ExportSummary, Heading, Record

WRITTEN_ONCE = "codes that another list has with the same source vocabulary id and the same answer"
IN_ANOTHER_LIST = (
    "Warning: codes that another list of the project has under the same source vocabulary id. Loading both lists "
    "would double their rows, so export the project instead"
)
SHARED_ID = (
    "Warning: {}, so a study by source concept would mix them up, and CONCEPT cannot be exported. {}. Codes with an id "
    "that is taken"
)
_CORRECT_THE_ID = "Correct it in the column source_concept_id or sourceConceptId of the file that it came from"


def once_each(heading: Heading, records: Iterable[Record], summary: ExportSummary) -> Iterator[Record]:
    """The records without those that repeat an earlier list's, or a refusal after the last if two lists disagree."""
    lists = Counter(each.source_vocabulary_id.casefold() for each in heading.lists.values())
    answers: dict[tuple[str, str], tuple[Heading, object]] = {}
    keys: dict[tuple[str, str], Heading] = {}
    clashes: list[tuple[str, Heading, Heading]] = []
    for record in records:
        own = heading.of(record)
        vocabulary = own.source_vocabulary_id.casefold()
        if record.code in own.codes_of_other_lists:
            summary.notes[IN_ANOTHER_LIST] += 1
        if lists[vocabulary] < 2:
            yield record
            continue
        key = [record.row.value(column) for column in sorted(own.key_columns)]
        answer = (_what_an_etl_does(record), record.row.code, key)
        first, its_answer = answers.setdefault((vocabulary, record.code), (own, answer))
        # The lookup has the bare code, which two lists can share only if the same columns tell their rows apart.
        first_with_code = keys.setdefault((vocabulary, record.row.code), own)
        if set(first_with_code.key_columns) != set(own.key_columns):
            clashes.append((record.row.code, first_with_code, own))
        elif first is own:
            yield record
        elif first.source_vocabulary_id != own.source_vocabulary_id:
            # Written once, the code would be missing where case counts. Written twice, it would be doubled elsewhere.
            raise UserError(
                f"The lists “{first.name}” and “{own.name}” both have the code “{record.code}”, under source "
                "vocabulary ids that differ only in letter case. Give one list another id in its Settings."
            )
        elif its_answer == answer:
            summary.left_out[WRITTEN_ONCE] += 1
        else:
            clashes.append((record.code, first, own))
    if clashes:
        _, first, second = clashes[0]
        codes = listing([code for code, one, other in clashes if one is first and other is second], 3)
        raise UserError(
            f"The lists “{first.name}” and “{second.name}” both have the source vocabulary id "
            f"“{first.source_vocabulary_id}”, and differ on these codes: {codes}. An ETL's join would double their "
            "rows. Give one list another source vocabulary id in its Settings, or archive the codes in one of them."
        )


def with_own_ids(
    heading: Heading, records: Iterable[Record], summary: ExportSummary, *, refuse: bool
) -> Iterator[Record]:
    """The same records, with a warning or a refusal where a local id stands for two things.

    Athena's ids are not checked, because several spellings of one code rightly share one.
    """
    owners, first_clash = dict(heading.local_concept_names), ""
    for record in records:
        if (number := record.source_concept_id) in owners:
            clash = f"“{record.code}” in {heading.of(record).name} and “{owners[number]}” share the id {number}"
            if refuse:
                raise UserError(f"{clash}, and CONCEPT holds an id once. {_CORRECT_THE_ID}.")
            first_clash = first_clash or clash
            summary.notes[SHARED_ID.format(first_clash, _CORRECT_THE_ID)] += 1
        elif number in LOCAL_IDS:
            owners[number] = record.code
        yield record


def _what_an_etl_does(record: Record) -> object:
    """Codes without targets differ too: a no-match is in every format, and a code that is not clinical is skipped."""
    return record.status if record.status in (Status.NO_MATCH, Status.NOT_CLINICAL) else record.mapping
