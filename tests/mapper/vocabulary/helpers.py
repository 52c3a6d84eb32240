"""Downloads for tests: the sample's rows, changed at will, under a version that does not mark them as a sample."""

import zipfile

from mapper.vocabulary import sample
from mapper.vocabulary.sample import SampleConcept

GLUCOSE = "Glucose [Mass/volume] in Serum or Plasma"


def athena(folder, rows=None, version="v5.0 27-FEB-25"):
    return sample.write_athena(folder, rows, version)


def zipped(folder, prefix=""):
    path = folder.with_suffix(".zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(folder.rglob("*.*")):
            archive.write(file, prefix + file.relative_to(folder).as_posix())
    return path


def add(rows, name, kind="condition", *, code="", links=(), synonyms=(), **changes):
    number = max(row.id for row in rows.values()) + 1
    rows[name] = SampleConcept(number, name, code or f"N{number}", *sample.KINDS[kind], list(synonyms), list(links))
    vars(rows[name]).update(changes)
    return number


def retire(rows, name, *links, reason="U"):
    vars(rows[name]).update(standard="", invalid_reason=reason, links=list(links))


def append(path, *lines):
    with path.open("a", encoding="utf-8", newline="") as file:
        file.writelines("\t".join(map(str, cells)) + "\n" for cells in lines)


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))
