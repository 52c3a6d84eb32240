"""The formats that can be written. To add one, give a module in `review.formats` an `EXPORTS`, and name it here."""

from importlib import import_module

from mapper.errors import UserError
from review.records.writing import ExportFormat

# In the order of the Export page.
MODULES = (
    "usagi",
    "table",
    "stcm",
    "concept",
    "sssom",
    "fhir",
)
FORMATS: dict[str, ExportFormat] = {
    format.name: format for module in MODULES for format in import_module(f"review.formats.{module}").EXPORTS
}


def get_format(name: str) -> ExportFormat:
    if name not in FORMATS:
        raise UserError(f"There is no format called “{name[:40]}”. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]
