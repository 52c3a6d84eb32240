"""What tells one code of a list from another, and what the exports call it."""

import hashlib
import unicodedata
from typing import NamedTuple

from mapper.codelists.rows import EXTRA, CodeRow

CDM_CODE_LENGTH = 50
SEPARATORS = ("|", "_", "-", ":", "~")


class Keying(NamedTuple):
    """The columns that join the code in a list's key, and how exports write the result."""

    columns: tuple[str, ...] = ()
    separator: str = "|"
    short_codes: bool = False

    def parts(self, row: CodeRow) -> tuple[str, ...]:
        """The values that make up the row's key. Two rows with the same values are one code."""
        own = (f"{column}\0{row.value(column)}" for column in sorted(self.columns))
        split = (f"+{column}\0{meaning(column, row.value(column))}" for column in sorted(row.split_by))
        return (row.code, *own, *split) if self.columns or row.split_by else (row.code,)

    def key(self, row: CodeRow) -> str:
        return hashlib.blake2b("\0".join(self.parts(row)).encode(), digest_size=16).hexdigest()

    def joined(self, row: CodeRow) -> str:
        return self.separator.join([row.code, *map(row.value, (*self.columns, *row.split_by))])

    @property
    def pattern(self) -> str:
        return self.separator.join(f"{{{column.removeprefix(EXTRA)}}}" for column in ("code", *self.columns))

    def export_code(self, row: CodeRow, key: str, taken: set[str]) -> str:
        """The joined code, or one made from the key if that is taken or empty.

        So is one that is too long for the CDM, if the list uses short codes or if it was Leveret that lengthened it.
        """
        joined = self.joined(row)
        if not joined or joined in taken or ((self.short_codes or row.split_by) and len(joined) > CDM_CODE_LENGTH):
            joined = f"LV{key[:16].upper()}"
            while joined in taken:
                joined += "X"
        taken.add(joined)
        return joined


def meaning(column: str, value: str) -> str:
    """Normalise a value for comparison. A unit keeps its letter case, because mU is not MU."""
    value = " ".join(unicodedata.normalize("NFC", value).split())
    return value if column == "unit" else value.casefold()
