"""A REDCap data dictionary, as a list of codes: one for each field, and one for each of a field's choices."""

import html
from collections.abc import Iterator, Sequence

from django.utils.html import strip_tags

from mapper.codelists import limits
from mapper.codelists.tables import Table
from mapper.errors import UserError
from review.records import parsing
from review.records.answers import Cells

# The download's headers, then the API's.
SPELLINGS = {
    "variable": "variable_field_name field_name",
    "form": "form_name",
    "type": "field_type",
    "label": "field_label",
    "choices": "choices_calculations_or_slider_labels select_choices_or_calculations",
    "note": "field_note",
}
HEADERS = ("code", "name", "unit", "category", "Field type", "Field note")
NOTE = "This is a REDCap data dictionary. Each field is a code, and so is each of its choices."
_BUILT_IN_CHOICES = {"yesno": "1, Yes | 0, No", "truefalse": "1, True | 0, False"}
# A field's note is often its unit. A longer one, or one with a space, is an instruction.
_UNIT_LENGTH = 15


def recognises(headers: Sequence[str]) -> bool:
    return {"variable", "form", "type", "label"} <= parsing.guess(headers, SPELLINGS).keys()


def code_table(dictionary: Table) -> Table:
    at = {name: dictionary.headers.index(h) for name, h in parsing.guess(dictionary.headers, SPELLINGS).items()}
    rows: list[list[str]] = []
    for cells in dictionary.rows:
        field = {name: cells[index].strip() for name, index in at.items()}
        note = _plain(field.get("note", ""))
        is_unit = field["type"] in ("text", "calc") and " " not in note and len(note) <= _UNIT_LENGTH
        rows += ([code, name, note * is_unit, field["form"], field["type"], note] for code, name in _codes(field))
        if len(rows) > limits.MAX_ROWS:
            raise UserError(f"The dictionary has more than the limit of {limits.MAX_ROWS:,} fields and choices.")
    if not rows:
        raise UserError("The REDCap dictionary has no field that holds data.")
    return Table(list(HEADERS), rows, list(range(2, len(rows) + 2)), notes=[*dictionary.notes, NOTE])


def _codes(field: Cells) -> Iterator[tuple[str, str]]:
    """A checkbox's choices have the names of their columns in REDCap's data export. Others are `field=value`."""
    variable, kind, label = field["variable"], field["type"].lower(), _plain(field["label"])
    if kind != "descriptive":
        yield variable, label
    choices = field.get("choices", "") if kind in ("checkbox", "radio", "dropdown") else _BUILT_IN_CHOICES.get(kind, "")
    for choice in filter(str.strip, choices.split("|")):
        value, _, text = (part.strip() for part in choice.partition(","))
        column = "".join(letter if letter.isalnum() else "_" for letter in value.lower())
        code = f"{variable}___{column}" if kind == "checkbox" else f"{variable}={value}"
        yield code, f"{label.rstrip(':')}: {_plain(text) or value}"


def _plain(markup: str) -> str:
    return " ".join(html.unescape(strip_tags(markup.replace("<br", " <br").replace("</p", " </p"))).split())
