"""What the columns of a code list are called, in our words and in other people's."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from mapper.errors import UserError

# A field of a code, and the header of the column that holds it.
Columns = dict[str, str]

LABELS = {
    "code": "Code",
    "name": "Name",
    "frequency": "Frequency",
    "specimen": "Specimen",
    "unit": "Unit",
    "category": "Category or panel",
    "local_name": "Local-language name",
    "examples": "Example results",
    "supplied": "Concept ids or ATC codes",
    "target": "Suggested target",
}

# Best first: with two such columns in one file, the earlier spelling wins.
_SPELLINGS = {
    "code": """source_code, code, local_code, test_code, lab_code, item_code, result_code, component_code, order_code,
        local_test_code, diagnosis_code, dx_code, icd_code, drug_code, procedure_code, source_id, item_id, test_id,
        local_id, component_id, source_value, subject_id, variable_field_name, mnemonic, id,
        koodi, kood, kode, kod, codigo, codice""",
    "name": """source_name, source_code_description, source_description, source_term, source_display,
        subject_label, field_label, name, test_name, local_name, local_test_name,
        lab_name, item_name, result_name, component_name, order_name, diagnosis_name, drug_name, procedure_name,
        description, code_description, test_description, long_description, long_title, label, term, display,
        display_name, local_test_description, local_description, local_desc, test_desc,
        desc, lab_test, analyte, title, text, test, diagnosis, naam, omschrijving, nimi, nimetus, navn,
        namn, bezeichnung, nom, libelle, nombre, descripcion, nome, descrizione""",
    "frequency": """frequency, source_frequency, freq, count, counts, n, record_count, row_count, result_count, records,
        n_records, occurrences, number_of_records, aantal, anzahl, antal""",
    "specimen": "specimen, source_specimen, specimen_type, specimen_source, sample_type, sample, fluid, material",
    "unit": """unit, source_unit, units, uom, unit_of_measure, units_of_measure, unit_name, result_unit, result_units,
        value_uom, measurement_unit, eenheid, einheit, unite, yksikko, unidad""",
    "category": """category, source_category, panel, panel_name, battery, battery_description, battery_name,
        battery_desc, local_battery_description, local_battery_name, battery_code, local_battery_code,
        panel_description, panel_code, order_panel, order_set, group, section, lab_section, department""",
    "local_name": "source_name_local, name_local, local_language_name, original_name, native_name, local_name",
    "examples": """examples, example_results, example_values, example, sample_values, sample_results, typical_values,
        result_examples""",
    "supplied": """source_auto_assigned_concept_ids, supplied_concept_ids, supplied_concept_id, supplied,
        auto_concept_ids, auto_concept_id, concept_ids, source_concept_id, atc, atc_code, atc_codes""",
    "target": """target_concept_id, concept_id, omop_concept_id, omop_id, standard_concept_id, target_id, target_code,
        target_concept_code, loinc, loinc_code, loinc_num, loinc_number, target""",
}


def fold(header: str) -> str:
    """A header without its case, accents, spaces and punctuation, so that `Source Code` equals `source_code`."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", header).casefold().removeprefix("add_info:"))


# A remark after a header, as in `Item id (local)`, unless it says that the column holds targets.
_REMARK = re.compile(r"[(\[](?!.*(loinc|snomed|omop|rxnorm|target|standard)).*[)\]]$", re.IGNORECASE)
_FOLDED = {field: [fold(word) for word in words.split(",")] for field, words in _SPELLINGS.items()}


def guess(headers: Sequence[str]) -> Columns:
    """The fields that these headers are recognised as. No column serves two fields."""
    free = {fold(header): header for header in reversed(headers)}
    found = {}
    for field, spellings in _FOLDED.items():
        if match := next((spelling for spelling in spellings if spelling in free), None):
            found[field] = free.pop(match)
    if "code" not in found:
        plain = {fold(_REMARK.sub("", header)): header for header in free.values()}
        if match := next((spelling for spelling in _FOLDED["code"] if spelling in plain), None):
            found["code"] = plain[match]
    return found


def find(headers: Iterable[str], wanted: str) -> str:
    """The header that the user means."""
    headers = list(headers)
    if wanted in headers:
        return wanted
    for header in headers:
        if fold(wanted) and fold(header) == fold(wanted):
            return header
    raise UserError(f"The file has no column called “{wanted}”. Its columns are: {listing(headers)}.")


def choose(headers: Sequence[str], named: Mapping[str, str | None]) -> Columns:
    """The columns that the user named, and guesses for the other fields. An empty name means no such column."""
    chosen = {field: find(headers, header) for field, header in named.items() if header}
    guessed = guess([header for header in headers if header not in chosen.values()])
    return {field: header for field, header in guessed.items() if named.get(field) is None} | chosen


def described(columns: Columns) -> str:
    """One line that tells the user which column was read for each field."""
    taken = (f"{field.replace('_', ' ')} is “{header}”" for field, header in columns.items() if " " not in field)
    return f"Columns: {', '.join(taken)}."


def listing(values: Iterable[str], limit: int = 12) -> str:
    """A few values for a one-line message."""
    values = list(values)
    shown = ", ".join(" ".join(value.split())[:60] for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
