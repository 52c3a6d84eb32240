"""Reads the LOINC table (Loinc.csv) and the files beside it: successors, consumer names, translations and panels."""

import csv
import hashlib
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from mapper.errors import UserError
from mapper.vocabulary.downloads import CONSUMER_NAMES, LOINC_SUCCESSORS, LOINC_TABLE, PANELS, TRANSLATION, DownloadFile
from mapper.vocabulary.models import AXIS_COLUMNS

MAX_BYTES = 10**9
_AXES = ("COMPONENT", "PROPERTY", "TIME_ASPCT", "SYSTEM", "SCALE_TYP", "METHOD_TYP")
REQUIRED = {
    "LOINC_NUM": "code",
    **dict(zip(_AXES, AXIS_COLUMNS, strict=True)),
    "STATUS": "status",
    "LONG_COMMON_NAME": "name",
}
OPTIONAL = {
    "CLASSTYPE": "class_type",
    "SHORTNAME": "short_name",
    "DISPLAYNAME": "display_name",
    "CONSUMER_NAME": "consumer_name",
    "RELATEDNAMES2": "related_names",
    "EXAMPLE_UCUM_UNITS": "example_units",
    "EXAMPLE_UNITS": "other_units",
    "COMMON_TEST_RANK": "common_rank",
    "ORDER_OBS": "order_obs",
    "VERSIONLASTCHANGED": "version",
}
PATTERNS = {
    "LOINC_NUM": "[1-9][0-9]{0,8}-[0-9]",
    "STATUS": "(?i:ACTIVE|TRIAL|DISCOURAGED|DEPRECATED)?",
    "CLASSTYPE": "[0-9]?",
    "COMMON_TEST_RANK": "[0-9]{0,9}",
}
NEVER_RESAVED = "Load LOINC's own file, never re-saved."

TRANSLATED_AXES = dict(zip(_AXES, AXIS_COLUMNS, strict=True))
TRANSLATED_NAMES = {
    "LONG_COMMON_NAME": "name",
    "SHORTNAME": "short_name",
    "LINGUISTICVARIANTDISPLAYNAME": "display_name",
}


class LoincTables(NamedTuple):
    """What `read` stores, each in a Parquet file of the name in `FILES`."""

    terms: pl.DataFrame
    successors: pl.DataFrame = pl.DataFrame(schema={"code": pl.String, "successor": pl.String})
    names: pl.DataFrame = pl.DataFrame(schema={"code": pl.String, "name": pl.String, "english": pl.Boolean})
    members: pl.DataFrame = pl.DataFrame(schema={"code": pl.String, "member": pl.String})


FILES = {"terms": "term", "successors": "successor", "names": "name", "members": "member"}


def stored(folder: Path) -> LoincTables:
    """A table that Leveret 0.2 stored lacks the further names, the panels and the order flag."""
    paths = {field: folder / f"{name}.parquet" for field, name in FILES.items()}
    table = LoincTables(**{field: pl.read_parquet(path) for field, path in paths.items() if path.exists()})
    return table._replace(terms=_with_optional(table.terms, OPTIONAL))


def read(files: dict[str, DownloadFile], folder: Path, advance: Callable[[int, str], None]) -> dict[str, Any]:
    """Write the terms and what belongs to them to `folder` as Parquet, and describe the table."""
    terms = _table(files[LOINC_TABLE], REQUIRED, OPTIONAL)
    if terms.is_empty():
        raise UserError("Loinc.csv has a header but no terms.")
    for column, pattern in PATTERNS.items():
        values = terms[(REQUIRED | OPTIONAL)[column]]
        if len(wrong := values.filter(~values.str.contains(f"^(?:{pattern})$"))):
            raise UserError(f"Loinc.csv has {wrong[0][:40]!r} as a {column}. {NEVER_RESAVED}")
    codes = terms["code"]
    if len(repeated := codes.filter(codes.is_duplicated())):
        raise UserError(f"Loinc.csv lists {repeated[0]} twice.")
    table = LoincTables(terms)
    if LOINC_SUCCESSORS in files:
        table = table._replace(successors=_table(files[LOINC_SUCCESSORS], {"LOINC": "code", "MAP_TO": "successor"}, {}))
    if PANELS in files:
        table = table._replace(members=_table(files[PANELS], {"PARENTLOINC": "code", "LOINC": "member"}, {}))
    translations = [files[name] for name in sorted(files) if TRANSLATION.fullmatch(name)]
    names = [table.names, *map(_translated, translations)]
    if CONSUMER_NAMES in files:
        consumer = _table(files[CONSUMER_NAMES], {"LOINCNUMBER": "code", "CONSUMERNAME": "name"}, {})
        names.insert(0, consumer.with_columns(english=True))
    table = table._replace(names=pl.concat(names))
    advance(sum(member.size for member in files.values()), "Reading the LOINC table")

    folder.mkdir(parents=True)
    digest = hashlib.sha256()
    for name, frame in zip(FILES.values(), table, strict=True):
        frame.write_parquet(folder / f"{name}.parquet")
        digest.update(frame.write_csv().encode())
    version = _version([*terms["version"].unique(), files[LOINC_TABLE].origin])
    return {"label": f"LOINC table {version}".strip(), "digest": digest.hexdigest(), "version": version}


def _translated(member: DownloadFile) -> pl.DataFrame:
    """Some languages translate a term's axes, some its names, and some both. Axes are joined as in Athena."""
    rows = _table(member, {"LOINC_NUM": "code"}, TRANSLATED_AXES | TRANSLATED_NAMES)
    has_axes = pl.col(AXIS_COLUMNS[0]) != ""
    axes = pl.concat_str(pl.col(AXIS_COLUMNS).str.replace_all("[:;]", " "), separator=":")
    # The long name only says the axes again.
    texts = (pl.when(has_axes).then(axes).otherwise("name"), pl.col("short_name"), pl.col("display_name"))
    return pl.concat(rows.select("code", name=text, english=False) for text in texts).filter(pl.col("name") != "")


def _table(member: DownloadFile, required: dict[str, str], optional: dict[str, str]) -> pl.DataFrame:
    name = member.name
    if member.size > MAX_BYTES:
        raise UserError(f"{name} is past the limit of {MAX_BYTES / 1e9:g} GB.")
    with member.open() as file:
        reader = csv.reader(io.TextIOWrapper(file, encoding="utf-8-sig", newline=""), strict=True)
        try:
            header = [column.strip().upper() for column in next(reader, [])]
            if missing := [column for column in required if column not in header]:
                lack = f"does not start with LOINC's comma-separated header: it lacks {missing[0]}."
                raise UserError(f"{name} {lack if member.size else 'is empty.'}")
            columns = {alias: header.index(key) for key, alias in (required | optional).items() if key in header}
            rows = []
            for row in filter(any, reader):
                if len(row) != len(header):
                    raise csv.Error(f"{len(row)} of {len(header)} columns")
                rows.append([row[at] for at in columns.values()])
        except csv.Error as error:
            if reader.line_num == 1:
                raise UserError(f"{name} is not separated by commas. {NEVER_RESAVED}") from error
            raise UserError(f"{name} is truncated or damaged at line {reader.line_num:,}: {error}.") from error
        except UnicodeDecodeError as error:
            raise UserError(f"{name} is not UTF-8 text. {NEVER_RESAVED}") from error
    frame = pl.DataFrame(rows, schema=dict.fromkeys(columns, pl.String), orient="row")
    if any(column.str.contains("\0", literal=True).any() for column in frame):
        raise UserError(f"{name} holds a NUL byte: the file is damaged.")
    return _with_optional(frame.with_columns(pl.all().str.strip_chars()), optional)


def _with_optional(frame: pl.DataFrame, optional: dict[str, str]) -> pl.DataFrame:
    return frame.with_columns(pl.lit("").alias(alias) for alias in optional.values() if alias not in frame.columns)


def _version(texts: Sequence[str]) -> str:
    """The table does not state its version, but its last change and its zip's name do."""
    found = [match for text in texts if (match := re.search(r"(?<![\d.])(\d)\.(\d{2,3})(?!\d)", text))]
    return max(found, key=lambda match: (int(match[1]), int(match[2])))[0] if found else ""
