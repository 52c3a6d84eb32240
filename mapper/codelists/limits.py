"""How large an uploaded table may be."""

MAX_BYTES = 200_000_000
MAX_EXPANDED_BYTES = 500_000_000
MAX_ROWS = 1_000_000
MAX_COLUMNS = 200
MAX_CELLS = 20_000_000
MAX_CELL_LENGTH = 32_767  # Excel's own limit.
MAX_ROW_LENGTH = 2_000_000  # In characters. A row is held in memory whole before its cells can be counted.
# Our own exports add about 25 columns to a list's, so they have to be read back with this many more.
EXPORT_COLUMNS = 50
MAX_TERM_LENGTH = 2_000  # A code, name, unit, specimen or category.

SUMMARY = (
    f"Up to {MAX_BYTES // 10**6} MB ({MAX_EXPANDED_BYTES // 10**6} MB once a workbook is unpacked), "
    f"{MAX_ROWS:,} rows, {MAX_COLUMNS} columns and {MAX_CELLS // 10**6} million cells."
)
