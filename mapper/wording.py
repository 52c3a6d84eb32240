"""Phrases that many messages share."""


def counted(number: int, noun: str) -> str:
    """Such as "1 code" or "1,200 codes"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
