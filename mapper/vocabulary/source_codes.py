"""Reading a hospital's codes as codes of a vocabulary such as ICD10, and following them to standard concepts."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from mapper.errors import UserError
from mapper.vocabulary import lookup, releases
from mapper.vocabulary.models import Concept, Relation
from ml.types import MAPS_TO, MAPS_TO_VALUE

# A concept and its role, for each of a code's targets. Events come first.
Targets = list[tuple[Concept, str]]

# In these, letter case and punctuation carry meaning: mU is not MU. A code must be written exactly.
EXACT_ONLY = ("UCUM", "Read", "OXMIS")
# In the vocabularies whose ids start like this, a code begins with its parent's code.
NESTED = ("ICD9", "ICD10", "CIM10", "KCD7", "OPCS4", "OPS", "ATC")
SHORTEST_PARENT = 3
MAX_LEVELS = 6
# The longest code, without its point, in which the point may have been left out.
MAX_DOTLESS = 8
# How many of a column's values are looked up to tell which vocabulary it is in.
SAMPLE = 300
# ICD's dagger, asterisk and exclamation mark, and the ".-" of a category, are notes on a code and no part of it.
_MARKS = re.compile(r"^[*+†!]+|(?<=\w)[*+†!.-]+$")


class Parent(NamedTuple):
    concept: Concept
    targets: Targets

    @property
    def events(self) -> list[int]:
        return [concept.key for concept, role in self.targets if role == MAPS_TO]


class VocabularyMatch(NamedTuple):
    """A vocabulary that has most of a column's values, with one of them and its name there."""

    vocabulary: str
    share: float
    code: str
    name: str


def vocabularies() -> list[str]:
    """Every loaded vocabulary, whether or not it has standard concepts."""
    release = lookup.live_release()
    return sorted({*release.versions, *lookup.facets().vocabularies}) if release else []


def named(name: str) -> str:
    """The id of the loaded vocabulary that the user means: "icd-10" is ICD10."""
    releases.require()
    known = vocabularies()
    if found := next((each for each in known if _letters(each) == _letters(name)), None):
        return found
    raise UserError(f"“{name}” is not one of the loaded vocabularies: {', '.join(known)}.")


def _letters(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()


def _tidied(code: str) -> str:
    return _MARKS.sub("", "".join(code.split()).upper())


def _spellings(code: str) -> list[list[str]]:
    """How a vocabulary might write the code, closest first.

    A point may be added but never moved or dropped: 38.9 is a spreadsheet's 038.9, sepsis, and 389 is hearing loss.
    """
    tidy = _tidied(code)
    dotless = "." not in tidy and len(tidy) <= MAX_DOTLESS
    return [[code], [tidy], [f"{tidy[:at]}.{tidy[at:]}" for at in range(2, len(tidy)) if dotless]]


def readings(codes: Iterable[str], vocabulary: str = "") -> dict[str, dict[str, list[Concept]]]:
    """By vocabulary and code, the concepts of the code's closest spelling that the vocabulary has."""
    spellings = {code: _spellings(code) for code in codes}
    concepts = defaultdict(list)
    wanted = {each for levels in spellings.values() for level in levels for each in level}
    for concept in lookup.by_codes(wanted, vocabulary):
        concepts[concept.code].append(concept)
    found: dict[str, dict[str, list[Concept]]] = defaultdict(dict)
    for code, levels in spellings.items():
        for distance, level in enumerate(levels):
            matches = [c for each in level for c in concepts.get(each, ()) if code not in found[c.vocabulary]]
            for concept in matches:
                if not distance or concept.vocabulary not in EXACT_ONLY:
                    found[concept.vocabulary].setdefault(code, []).append(concept)
    return found


def find(vocabulary: str, codes: Iterable[str]) -> dict[str, Concept]:
    """The concept that each code is. A code that the vocabulary lacks, or has more than once, is absent."""
    return {code: found[0] for code, found in readings(codes, vocabulary)[vocabulary].items() if len(found) == 1}


def maps_to(concepts: Collection[Concept]) -> dict[int, Targets]:
    """By concept key, its whole mapping. A concept is absent if it has no event, or any target that is not valid."""
    found = {concept.key: [(concept, MAPS_TO)] for concept in concepts if concept.is_target}
    others = {concept.key for concept in concepts} - found.keys()
    for key, rows in lookup.related(others, (Relation.MAPS_TO, Relation.MAPS_TO_VALUE)).items():
        rows.sort(key=lambda row: (row[0], row[1].key))
        if rows[0][0] == Relation.MAPS_TO and all(target.is_target for _, target in rows):
            found[key] = [(target, MAPS_TO if kind == Relation.MAPS_TO else MAPS_TO_VALUE) for kind, target in rows]
    return found


def nearest_parents(vocabulary: str, codes: Collection[str]) -> dict[str, Parent]:
    """For each code that the vocabulary does not map, the closest broader code that it does, if there is one."""
    own = find(vocabulary, codes)
    mapped = maps_to(own.values())
    unmapped = [code for code in codes if code not in own or own[code].key not in mapped]
    found = _by_hierarchy({code: own[code] for code in unmapped if code in own})
    if vocabulary.startswith(NESTED):
        found |= _by_shorter_code(vocabulary, [code for code in unmapped if code not in found])
    return found


def _by_hierarchy(concepts: dict[str, Concept]) -> dict[str, Parent]:
    found, levels = {}, {code: [concept] for code, concept in concepts.items()}
    for _ in range(MAX_LEVELS):
        above = lookup.related({concept.key for level in levels.values() for concept in level}, [Relation.PARENT])
        levels = {code: [up for c in level for _, up in above.get(c.key, ())] for code, level in levels.items()}
        mapped = maps_to({concept for level in levels.values() for concept in level})
        for code, level in levels.items():
            # Athena links an ICD code to all its ancestors at once, and the nearest has the longest code.
            if nearest := max((c for c in level if c.key in mapped), key=lambda c: (len(c.code), c.key), default=None):
                found[code] = Parent(nearest, mapped[nearest.key])
        levels = {code: list(set(level)) for code, level in levels.items() if level and code not in found}
    return found


def _by_shorter_code(vocabulary: str, codes: Sequence[str]) -> dict[str, Parent]:
    starts = {}
    for code in codes:
        tidy = _tidied(code)
        longest = min(len(tidy) - 1, MAX_DOTLESS + 1)
        starts[code] = [tidy[:length] for length in range(longest, SHORTEST_PARENT - 1, -1)]
    concepts = find(vocabulary, {start for each in starts.values() for start in each})
    mapped, found = maps_to(concepts.values()), {}
    for code, each in starts.items():
        if nearest := next((concepts[s] for s in each if s in concepts and concepts[s].key in mapped), None):
            found[code] = Parent(nearest, mapped[nearest.key])
    return found


def offers(values: Iterable[str]) -> list[VocabularyMatch]:
    """The vocabularies that have more than half of these values, best first. Of a long column, a sample is read."""
    distinct = list(dict.fromkeys(filter(None, map(str.strip, values))))
    sample = distinct[:: len(distinct) // SAMPLE + 1]
    found = []
    for vocabulary, known in readings(sample).items():
        if len(known) > len(sample) / 2:
            code, (concept, *_) = next(iter(known.items()))
            found.append(VocabularyMatch(vocabulary, len(known) / len(sample), code, concept.name))
    return sorted(found, key=lambda offer: (-offer.share, offer.vocabulary))
