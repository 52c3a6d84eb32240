"""The glossary: abbreviations, lay terms and other languages, in the English of the vocabularies."""

from ml.knowledge import files
from ml.text import is_unspaced, phrase_words, words

LONGEST_PHRASE = 6  # in words, or in characters where a script has no spaces


@files.cached
def glossary(domain: str = "") -> dict[str, list[str]]:
    """The English meanings of each phrase, whose key is its `words` joined by spaces.

    With a `domain`, those that hold only in a list of that domain: "PR" is rectal among routes, and nowhere else.
    """
    meanings: dict[str, list[str]] = {}
    for name in files.names(f"words/{domain.lower().replace(' ', '_')}" if domain else "words"):
        for source, english in files.pairs(name):
            if english not in meanings.setdefault(key := " ".join(words(source)), []):
                meanings[key].append(english)
    return meanings


def meanings_in(text: str) -> list[str]:
    """Every meaning of every glossary phrase in the text."""
    parts = phrase_words(text)
    spans = (parts[at : at + length] for at in range(len(parts)) for length in range(1, LONGEST_PHRASE + 1))
    keys = (("" if is_unspaced(span[0]) else " ").join(span) for span in spans)
    return [english for key in dict.fromkeys(keys) for english in glossary().get(key, ())]
