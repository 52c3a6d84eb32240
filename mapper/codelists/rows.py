"""A code as it is read from a file, before it is stored in a list."""

from dataclasses import dataclass, field

# Names of CodeRow's and SourceCode's fields.
TEXT_FIELDS = ("code", "name", "specimen", "unit", "category", "local_name", "examples")
FIELDS = (*TEXT_FIELDS, "frequency", "extra", "supplied", "suggested", "split_by")

# A key column is a text field, or this prefix and the header of one of the other columns.
EXTRA = "extra:"


@dataclass(slots=True)
class CodeRow:
    code: str
    name: str
    specimen: str = ""
    unit: str = ""
    category: str = ""
    local_name: str = ""
    examples: str = ""
    frequency: int | None = None
    extra: dict[str, str] = field(default_factory=dict)
    supplied: list[str] = field(default_factory=list)
    suggested: list[str] = field(default_factory=list)
    # Only where a code has several meanings: the columns that tell this one from the others. See `ambiguous`.
    split_by: list[str] = field(default_factory=list)
    line: int = 0

    def value(self, column: str) -> str:
        if column.startswith(EXTRA):
            return self.extra.get(column.removeprefix(EXTRA), "")
        return str(getattr(self, column))
