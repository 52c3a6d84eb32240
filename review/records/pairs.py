"""What SSSOM and FHIR share. Both relate a code to one target at a time, and name things by URI."""

import re
from urllib.parse import quote, unquote

from mapper.vocabulary.models import LOCAL_IDS
from review.decisions.targets import TargetSpec
from review.models import Equivalence
from review.records.types import Heading, Record

_URN = "urn:leveret:"
_LIST_URI = re.compile(_URN + r"([^:\s\"]+)")
_CONCEPTS = ":concept"
_CHECKED, _UNCHECKED = "Auto-accepted.", "Auto-accepted, not yet checked."
_TOGETHER = "Only all of the code's targets together are {}."
_SAME = (Equivalence.EQUAL, Equivalence.EQUIVALENT)


def id_in_uris(heading: Heading) -> str:
    """What stands for a list or a project in the name of its set of mappings."""
    return quote(heading.name if heading.lists else heading.source_vocabulary_id, safe="")


def list_uri(heading: Heading) -> str:
    return _URN + id_in_uris(heading)


def is_local(target: TargetSpec) -> bool:
    """Whether the target's id is the project's own, and so must not be written as one of Athena's."""
    return (target.concept_id or 0) in LOCAL_IDS


def local_concepts_uri(heading: Heading) -> str:
    return _URN + quote(heading.project_name, safe="") + _CONCEPTS


def names_local_concepts(uri: str) -> bool:
    return uri.startswith(_URN) and uri.endswith(_CONCEPTS)


def source_vocabulary_in(text: str) -> str:
    """The source vocabulary id in the first of our own list URIs that the text holds, if any."""
    return unquote(found[1]) if (found := _LIST_URI.search(text)) else ""


def is_only_a_part(record: Record, parts: int) -> bool:
    """Whether the code equals several targets together. It then equals none alone, so no single pair may say so."""
    return parts > 1 and record.equivalence in _SAME


def comment(record: Record, parts: int) -> str:
    """The record's comment, after sentences for the facts that these formats have no field for."""
    machine = (_CHECKED if record.settled else _UNCHECKED) if record.machine else ""
    together = _TOGETHER.format(record.equivalence) if is_only_a_part(record, parts) else ""
    return " ".join(filter(None, (machine, together, record.comment)))


def read_comment(record: Record) -> None:
    """The reverse of `comment`: move those sentences back into the record's fields."""
    for sentence in (_CHECKED, _UNCHECKED):
        if _take(record, sentence):
            record.machine, record.settled = True, sentence == _CHECKED
    for equivalence in _SAME:
        if _take(record, _TOGETHER.format(equivalence.value)):
            record.equivalence = equivalence.value


def _take(record: Record, sentence: str) -> bool:
    found = record.comment.startswith(sentence)
    record.comment = record.comment.removeprefix(sentence).lstrip()
    return found
