"""A list's `source_vocabulary_id`: which one a file's rows belong to, and which ones a list may take."""

import re
import unicodedata
from collections.abc import Iterable

from mapper.codelists.columns import fold, listing
from mapper.codelists.models import CodeList, Project
from mapper.codelists.problems import Problems
from mapper.errors import UserError
from mapper.vocabulary import lookup

MAX_LENGTH = 20
SEVERAL = "The file holds several source vocabularies, and a list is one. Choose the source vocabulary to take."
OTHERS_SKIPPED = "The file holds several source vocabularies. Only the rows of one are read."
ANOTHER = "The file's source vocabulary is not the list's. Check that its codes belong in this list."

_HEADERS = ("sourcevocabularyid", "sourcevocabulary", "sourcevocab", "sourcecodesystem")
# A download holds only some of Athena's vocabularies, and the ETL's database may hold any of the others.
_ATHENA_IDS = """ABMS, AMIS, AMT, APC, ATC, BDPM, CAP, CCAM, CDISC, CDM, CGI, CIEL, CIM10, CIViC, ClinVar,
    CMS Place of Service, Cohort, Concept Class, Condition Status, Condition Type, COSMIC, Cost, CPT4, CTD, Currency,
    CVX, DA_France, dm+d, Domain, DPD, DRG, Drug Type, EDI, EphMRA ATC, Episode, ETC, Ethnicity, GCN_SEQNO, Gemscript,
    Gender, GGR, GPI, GRR, HCPCS, HemOnc, HES Specialty, HGNC, HPO, ICD10, ICD10CM, ICD10CN, ICD10GM, ICD10PCS, ICD9CM,
    ICD9Proc, ICD9ProcCN, ICDO3, Indication, ISBT, JAX, JMDC, KCD7, KDC, KNHIS, Language, LOINC, MDC, Meas Type, MedDRA,
    Medicare Specialty, MeSH, Metadata, MMI, Multilex, Multum, NAACCR, NCCD, NCIt, NDC, NDFRT, Nebraska Lexicon, NFC,
    None, NUCC, OMOP Extension, OMOP Genomic, OncoKB, OncoTree, OPCS4, OPS, OSM, OXMIS, PCORNet, Plan, PPI, Provider,
    Race, Read, Relationship, Revenue Code, RxNorm, RxNorm Extension, SMQ, SNOMED, SNOMED Veterinary, SOPT, SPL,
    Sponsor, Supplier, SUS, Type Concept, UCUM, UK Biobank, US Census, VA Class, VANDF, Visit, Vocabulary"""


def is_standard(value: str) -> bool:
    """Whether Athena has a vocabulary of this id. Case is ignored, as it is by many of the databases that ETLs use."""
    release = lookup.live_release()
    ids = (*_ATHENA_IDS.split(","), *(release.versions if release else ()), *lookup.facets().vocabularies)
    return value.casefold() in {known.strip().casefold() for known in ids}


def lists_with(value: str, project: Project) -> list[str]:
    """The names of the project's lists that have this id. Another project feeds another ETL."""
    return list(project.lists.filter(source_vocabulary_id__iexact=value).values_list("name", flat=True))


def for_new_list(name: str, project: Project, in_file: str = "") -> str:
    """The id that the list's file states, since an ETL already joins on it. Otherwise a free one made from the name."""
    if 0 < len(in_file) <= MAX_LENGTH and not is_standard(in_file):
        return in_file
    letters = unicodedata.normalize("NFKD", in_file or name).encode("ascii", "ignore").decode()
    base = re.sub(r"[^A-Za-z0-9]+", "_", letters).strip("_")[:MAX_LENGTH] or "Local"
    if is_standard(base):
        base = f"Local_{base}"[:MAX_LENGTH]
    found, number = base, 1
    while lists_with(found, project):
        number += 1
        found = f"{base[: MAX_LENGTH - 1 - len(str(number))]}_{number}"
    return found


def header_in(headers: Iterable[str]) -> str:
    """The column that names each row's source vocabulary, if there is one."""
    return next((header for header in headers if fold(header) in _HEADERS), "")


def distinct(values: Iterable[str]) -> list[str]:
    """The ids in a column. One that is written in two letter cases counts once, as it is first written."""
    found: dict[str, str] = {}
    for value in filter(None, values):
        found.setdefault(value.casefold(), value)
    return sorted(found.values())


def choose(offered: list[str], wanted: str, code_list: CodeList | None, problems: Problems) -> str:
    """The one of a file's source vocabularies to read: the wanted one, the only one, or the list's own."""
    spellings = {value.casefold(): value for value in offered}
    own = code_list.source_vocabulary_id if code_list else ""
    if wanted and wanted.casefold() not in spellings:
        raise UserError(f"The file has no source vocabulary “{wanted}”. It has: {listing(offered) or 'none'}.")
    chosen = offered[0] if len(offered) == 1 else spellings.get((wanted or own).casefold(), "")
    if len(offered) > 1 and chosen:
        problems.add(OTHERS_SKIPPED, 0, f"“{chosen}”, of {listing(offered)}")
    elif len(offered) > 1:
        problems.add(SEVERAL, 0, listing(offered), error=True)
    if chosen and code_list and code_list.visible_through and chosen.casefold() != own.casefold():
        # It is an error, and not only a warning, if the file also has rows of the list's own vocabulary.
        problems.add(ANOTHER, 0, f"“{chosen}” in the file, “{own}” in the list", error=own.casefold() in spellings)
    return chosen


def notes(code_list: CodeList, in_file: str) -> list[str]:
    """What to tell the user about the id that a new list got."""
    source_vocabulary_id = code_list.source_vocabulary_id
    found = [f"Exports call this list's source vocabulary “{source_vocabulary_id}”."]
    if in_file and source_vocabulary_id != in_file:
        found.append(f"The file's “{in_file}” is a standard vocabulary's id, or longer than {MAX_LENGTH} characters.")
    if others := [name for name in lists_with(source_vocabulary_id, code_list.project) if name != code_list.name]:
        found.append(f"So does the list {listing(others)}: load only one of them into an ETL.")
    return [" ".join(found)]
