"""What example results say about a test's scale."""

import re
from collections import Counter

from ml.knowledge import files, phrases
from ml.text import phrase_words

_SEPARATOR = re.compile(r"[;|\n]|,(?!\d)|,(?=\d+[.,])| / ")
_NUMBER = re.compile(
    r"[<>≤≥=~ ]*[-+]?(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?(?![\d.,]*\s*\+)(?:\s*-\s*[\d.,]+)?\s*\D{0,14}"
)
_TITER = re.compile(r"[<>≤≥= ]*1\s*[:/]\s*\d+")
_GRADE = re.compile(r"\(?(?:[-+±]{1,4}|\+/-|[1-4]\s*\+|\+[1-4])\)?")
_NARRATIVE_WORDS = 8  # A result of this many words is a report, not a name for a finding.


@files.cached
def scale(examples: str) -> str:
    """The commonest LOINC scale among example results: `Qn`, `SemiQn` (titers), `Ord`, `Nom`, `Nar` or empty."""
    votes = Counter(_scale_of(value.strip()) for value in _SEPARATOR.split(examples[:2000]))
    del votes[""]
    return votes.most_common(1)[0][0] if votes else ""


def _scale_of(value: str) -> str:
    if _TITER.fullmatch(value):
        return "SemiQn"
    if _GRADE.fullmatch(value):
        return "Ord"
    if _NUMBER.fullmatch(value.lower()):
        return "Qn"
    words = phrase_words(value)
    if len(words) >= _NARRATIVE_WORDS and " " in value:
        return "Nar"
    if matches := phrases.of_file("results.tsv").find(words):
        return min(matches[0].meanings, default="")
    return "Nom" if words else ""
