"""What a name states outright: sides, kinds that exclude each other, numbers, and what it denies."""

import re
from collections import defaultdict
from functools import cached_property

from ml.knowledge import files, phrases, words
from ml.text import MAX_CHARACTERS, fold, phrase_words

_ROMAN = {"i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5, "vi": 6, "vii": 7, "viii": 8, "ix": 9, "x": 10}
_ROMAN |= {"xi": 11, "xii": 12, "xiii": 13}
_ORDINAL = {"first": 1, "second": 2, "third": 3, "fourth": 4, "fifth": 5, "sixth": 6, "seventh": 7}
_NUMBER = re.compile(r"(\d+)[a-d]?|(\d+)(?:st|nd|rd|th)")
_ROMAN_GRADE = re.compile(r"([ivx]+)[a-d]?")
_LETTERS_THEN_DIGITS = re.compile(r"\b([a-z]{2,}|[a-z](?=\d{1,2}\b))(\d+[a-d]?)\b")
_DURATION = re.compile(r"(?<![\w./])(?<!\d,)(\d+(?:[.,]\d+)?|\.\d+)[ -]?(?:(h|hrs?|hours?|uur|std)|m|mins?|minutes?)\b")
_PAIR = re.compile(r"(?<![\d.])(?<!\d-)(\d+)-(\d+)(?![.-]?\d)")  # 27-29 is also written 27.29.
# Words that differ only in the prefixes of one set exclude each other, as hypokalemia and hyperkalemia do.
_PREFIX_SETS = ("hyper|hypo", "macro|micro", "brady|tachy", "homo|hetero", "intra|extra", "pre|intra|post")
OPPOSED_PREFIXES = "|".join(_PREFIX_SETS)
_SETS_OF_PREFIX = {
    prefix: [each for each in _PREFIX_SETS if prefix in each.split("|")] for prefix in OPPOSED_PREFIXES.split("|")
}
_PREFIXED = re.compile(rf"\b({OPPOSED_PREFIXES})-?([a-z]{{4}})")
# A prefix that stands alone borrows the rest of the next prefixed word, as in "hypo- or hyperkalemia". What lies
# between them is punctuation, short joining words in any language, and further such prefixes.
_LONE_PREFIX = re.compile(
    rf"\b({OPPOSED_PREFIXES})\b(?=\W+(?:(?:[a-z]{{1,4}}|{OPPOSED_PREFIXES})\W+){{0,3}}?"
    rf"(?:{OPPOSED_PREFIXES})-?([a-z]{{4,}}))"
)
_CLAUSE = re.compile(r"[,;:()\[\]]| - ")
_JOINERS = frozenset({"and", "or", "to"})
_SHORTEST_NEGATED = 5  # A shorter rest, as in "nonane", is not a word that "non" denies.
_STEM = 6  # Words that share this many first letters count as one: "perforated" and "perforation".


class Statements:
    """Most are read on demand, since a concept's numbers, for example, matter only if the code has some too."""

    def __init__(self, name: str) -> None:
        self._text = fold(name[:MAX_CHARACTERS])
        # For each group of contrasts.tsv, the kinds named. The start of a word after a prefix is a group too.
        self.kinds = _contrasts().by_group(self._text)
        # This only adds to the name as it stands, since the "post" of "post-op hypotension" does not stand alone.
        written_out = _LONE_PREFIX.sub(r"\1\2", self._text)
        more = list(_contrasts().by_group(written_out).items()) if written_out != self._text else []
        for prefix, rest in _PREFIXED.findall(written_out):
            more += [(f"{prefixes}-{rest}", frozenset({f"{prefix}-"})) for prefixes in _SETS_OF_PREFIX[prefix]]
        for group, kinds in more:
            self.kinds[group] = self.kinds.get(group, frozenset()) | kinds

    @cached_property
    def numbers(self) -> dict[str, frozenset[str]]:
        """For each word that labels a number, the numbers."""
        text = _LETTERS_THEN_DIGITS.sub(r"\1 \2", _DURATION.sub(" time ", self._text))
        return _numbers(phrase_words(_PAIR.sub(r"\1.\2", text)))

    @cached_property
    def minutes(self) -> frozenset[float]:
        found = _DURATION.findall(self._text)
        return frozenset(float(amount.replace(",", ".")) * (60 if hours else 1) for amount, hours in found)

    @cached_property
    def affirmed(self) -> frozenset[str]:
        """Word stems."""
        return _polarity(self._text)[0]

    @cached_property
    def denied(self) -> dict[frozenset[str], str]:
        """The stems of each denied phrase, and its words."""
        return _polarity(self._text)[1] if any(map(_may_deny, phrase_words(self._text))) else {}


@files.cached
def of(name: str) -> Statements:
    return Statements(name)


@words.cached
def implied_kinds(name: str, group: str) -> frozenset[str]:
    """The kinds that any reading of the name's abbreviations gives: `LVH` implies the left."""
    text = name[:MAX_CHARACTERS]
    return frozenset().union(*(_contrasts().by_group(one).get(group, ()) for one in (text, *words.meanings_in(text))))


@files.cached
def stems(name: str) -> frozenset[str]:
    return _stems(phrase_words(name[:MAX_CHARACTERS]))


@files.cached
def _contrasts() -> phrases.Phrases:
    return phrases.Phrases(
        (spelling, kind if kind == phrases.IGNORED else f"{group}:{kind}".replace(" ", "_"))
        for group, kind, spellings in files.rows("contrasts.tsv", 3)
        for spelling in files.alternatives(spellings)
    )


def _numbers(text: list[str]) -> dict[str, frozenset[str]]:
    """`HPV 16 and 18` labels 16 and 18 with `hpv`; `third degree` labels 3 with `degree`."""
    labels = files.table("number_labels.tsv")
    found = defaultdict(set)
    label = ""
    for word, following in zip(text, [*text[1:], ""], strict=False):
        number = _number(word, label in labels)
        if word in _ORDINAL or (number and word.endswith(("st", "nd", "rd", "th")) and word[:-2].isdigit()):
            found[labels.get(following, following)].add(str(_ORDINAL.get(word, number)))
        elif number and label:
            found[labels.get(label, label)].add(number)
        elif word not in _JOINERS:
            label = word
    return {label: frozenset(numbers) for label, numbers in found.items() if label}


def _number(word: str, after_label: bool) -> str:
    if "." in word:
        return word.replace(".", "-")
    if match := _NUMBER.fullmatch(word):
        return (match[1] or match[2]).lstrip("0") or "0"
    if (match := _ROMAN_GRADE.fullmatch(word)) and match[1] in _ROMAN and (len(match[1]) > 1 or after_label):
        return str(_ROMAN[match[1]])
    return word if len(word) == 1 and word in "abcdek" and after_label else ""


def _polarity(text: str) -> tuple[frozenset[str], dict[frozenset[str], str]]:
    affirmed: set[str] = set()
    denied: dict[frozenset[str], str] = {}
    for clause in _CLAUSE.split(text):
        parts = [part for word in phrase_words(clause) for part in _split_non(word)]
        cues = phrases.of_file("negation.tsv").find(parts)
        affirmed.update(_stems(parts[: cues[0].start if cues else None]))
        for cue, following in zip(cues, [*cues[1:], None], strict=False):
            scope = parts[cue.end : following.start if following else None]
            reach = 1 if "word" in cue.meanings else len(scope) if cue.meanings & {"clause", "silent"} else 0
            if "silent" not in cue.meanings and (ruled_out := _stems(scope[:reach])):
                denied[ruled_out] = " ".join(scope[:reach])
            affirmed.update(_stems(scope[reach:]))
    return frozenset(affirmed), denied


@files.cached
def _may_deny(word: str) -> bool:
    return any(map(phrases.of_file("negation.tsv").may_start, _split_non(word)))


def _split_non(word: str) -> tuple[str, ...]:
    """`nontraumatic` is `non traumatic`, and `unruptured` is listed as a phrase of its own."""
    if word.startswith("non") and len(word.removeprefix("non")) >= _SHORTEST_NEGATED:
        return "non", word[3:]
    forms = files.alternatives(files.table("negated_words.tsv").get(word, ""))
    return tuple(part for form in forms for part in ("non", fold(form))) or (word,)


def _stems(parts: list[str]) -> frozenset[str]:
    return frozenset(part[:_STEM] for part in parts if part not in _JOINERS and part not in ("of", "the", "a", "any"))
