"""Tokens as Lucene 3.0.3's StandardAnalyzer makes them.

Maxent and Whoosh use these in place of `ml.text.words`, because the tokens are part of the published methods.
"""

import unicodedata

import regex

STOP_WORDS = frozenset(
    "a an and are as at be but by for if in into is it no not of on or such that the their then there these they "  # noqa: SIM905
    "this to was will with".split()
)

_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_WORD = rf"(?:(?!{_IDEOGRAPH})[\p{{L}}\p{{M}}\p{{N}}])+"
_RUN = regex.compile(rf"{_IDEOGRAPH}|{_WORD}(?:[-_/.,'&@]{_WORD})*")
_JOINER = regex.compile(r"([-_/.,'&@])")
_ACRONYM = regex.compile(r"\p{L}(?:\.\p{L})+")


def tokens(text: str) -> list[str]:
    """`GLU (TOL) UR-5 HR` gives glu, tol, ur-5, hr. Each Chinese or Japanese character is a token."""
    text = unicodedata.normalize("NFKC", text).lower()
    found = []
    for run in _RUN.finditer(text):
        if _ACRONYM.fullmatch(run[0]) and text.startswith(".", run.end()):
            found.append(run[0].replace(".", ""))
        else:
            found.extend(token.removesuffix("'s") for token in _split(run[0]))
    return [token for token in found if token not in STOP_WORDS]


def _split(run: str) -> list[str]:
    """Keep a dot inside a token, and other punctuation only beside a part that has a digit."""
    pieces = _JOINER.split(run)
    found = [pieces[0]]
    for before, joiner, after in zip(pieces[::2], pieces[1::2], pieces[2::2], strict=False):
        numeric = any(character.isdigit() for character in before + after)
        if joiner == "." or numeric != (joiner in "'&@"):
            found[-1] += joiner + after
        else:
            found.append(after)
    return found
