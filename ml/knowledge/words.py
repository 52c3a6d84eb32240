"""The glossary: abbreviations, lay terms and other languages, in the English of the vocabularies."""

from ml.knowledge import files


@files.cached
def glossary() -> list[tuple[str, str]]:
    """(source phrase, English phrase). An ambiguous source phrase comes once for each meaning."""
    return list(dict.fromkeys(pair for name in files.names("words") for pair in files.pairs(name)))
