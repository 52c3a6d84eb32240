"""The formats that can be written. To add one, give a module in `review.formats` an `EXPORTS`, and name it here."""

from importlib import import_module

from mapper.errors import UserError
from review.records.writing import ExportFormat

# In the order of the Export page. The report comes last, because a release's report lists its other files.
MODULES = (
    "formats.usagi",
    "formats.table",
    "formats.lookup",
    "formats.stcm",
    "formats.concept",
    "formats.sssom",
    "formats.fhir",
    "exports.report",
)
FORMATS: dict[str, ExportFormat] = {
    format.name: format for module in MODULES for format in import_module(f"review.{module}").EXPORTS
}


def get_format(name: str) -> ExportFormat:
    if name not in FORMATS:
        raise UserError(f"There is no format called “{name[:40]}”. Choose from {', '.join(FORMATS)}.")
    return FORMATS[name]
