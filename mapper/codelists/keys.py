"""What tells one code of a list from another, and what the exports call it."""

import hashlib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mapper.codelists.rows import EXTRA, CodeRow

CDM_CODE_LENGTH = 50
SEPARATORS = ("|", "_", "-", ":", "~")


class Keying(NamedTuple):
    """The columns that join the code in a list's key, and how exports write the result."""

    columns: tuple[str, ...] = ()
    separator: str = "|"
    short_codes: bool = False

    def key(self, row: CodeRow) -> str:
        parts = [row.code, *(f"{column}\0{row.value(column)}" for column in sorted(self.columns))]
        return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()

    def joined(self, row: CodeRow) -> str:
        return self.separator.join([row.code, *map(row.value, self.columns)])

    @property
    def pattern(self) -> str:
        return self.separator.join(f"{{{column.removeprefix(EXTRA)}}}" for column in ("code", *self.columns))

    def export_code(self, row: CodeRow, key: str, taken: set[str]) -> str:
        """The joined code, or one made from the key if that is taken, empty, or too long with short codes on."""
        joined = self.joined(row)
        if not joined or joined in taken or (self.short_codes and len(joined) > CDM_CODE_LENGTH):
            joined = f"LV{key[:16].upper()}"
            while joined in taken:
                joined += "X"
        taken.add(joined)
        return joined


def propose(rows: Sequence[CodeRow], columns: Sequence[str] = ()) -> tuple[str, ...]:
    """These key columns and whichever more it takes to keep apart rows with another unit, specimen or name."""
    by_code = defaultdict(list)
    for row in rows:
        by_code[row.code].append(row)
    repeated = [row for group in by_code.values() if len(group) > 1 for row in group]
    chosen = list(columns)
    for column in ("unit", "specimen", "name"):
        keys = [(row.code, *map(row.value, chosen)) for row in repeated]
        values = (meaning(column, row.value(column)) for row in repeated)
        if len(set(zip(keys, values, strict=True))) > len(set(keys)):
            chosen.append(column)
    return tuple(chosen)


def meaning(column: str, value: str) -> str:
    """A value without the differences that mean nothing. Case matters in a unit: mU is not MU."""
    value = " ".join(unicodedata.normalize("NFC", value).split())
    return value if column == "unit" else value.casefold()
