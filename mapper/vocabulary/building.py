"""Builds a release's folder from a download and from what it keeps of the release before."""

import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from django.conf import settings
from django.utils import timezone

from mapper.errors import UserError
from mapper.vocabulary import athena, database, loinc, releases
from mapper.vocabulary.assemble import IS_TARGET, ReleaseTables, assemble
from mapper.vocabulary.downloads import Download
from mapper.vocabulary.models import LOINC
from mapper.vocabulary.releases import Release
from mapper.vocabulary.search import build as search_index
from ml.progress import Progress

# Part of every stamp, so that loading the same files again rebuilds a release of an older layout.
LAYOUT = 3
Origins = dict[str, dict[str, Any]]


def build(download: Download, folder: Path, base: Release | None, progress: Progress) -> Release:
    """Fill `folder`, or return `base` if it already holds exactly this. The manifest is written last."""
    origins = _sources(download, folder / releases.SOURCES, base, progress)
    digests = [origins[name]["digest"] for name in sorted(origins)]
    stamp = hashlib.sha256(f"{LAYOUT} {digests}".encode()).hexdigest()[:16]
    if base and base.stamp == stamp:
        return base
    progress(25, 100, "Joining concepts, synonyms and relationships")
    tables = assemble(folder / releases.SOURCES)
    manifest = _describe(tables, origins) | {"stamp": stamp}
    database.write(tables, folder / releases.DATABASE, _stage(progress, 30, 65, database.size(tables)))
    search_index.write(tables, folder / releases.SEARCH, _stage(progress, 65, 99, tables.concepts.height))
    (folder / releases.MANIFEST).write_text(json.dumps(manifest), encoding="ascii")
    for path in folder.rglob("*"):
        if path.is_file():
            releases.flush(path)
    return releases.read(folder)


def _stage(progress: Progress, start: int, end: int, total: int) -> Callable[[int, str], None]:
    """Reports steps of one stage as a share of the whole load."""
    done = 0

    def advance(steps: int, message: str) -> None:
        nonlocal done
        done += steps
        progress(start + (end - start) * done // max(total, 1), 100, message)

    return advance


def _sources(download: Download, folder: Path, base: Release | None, progress: Progress) -> Origins:
    total = sum(member.size for member in (*download.athena.values(), *download.loinc.values()))
    advance = _stage(progress, 0, 25, total)
    origins = {}
    if download.loinc:
        origins["loinc"] = loinc.read(download.loinc, folder / "loinc", advance)
    if download.athena:
        origins["athena"] = athena.read(download.athena, folder / "athena", advance)
    is_sample = origins.get("athena", {}).get("is_sample", False)
    if settings.LEVERET_DEMO and not is_sample:
        raise UserError(releases.DEMO_REFUSAL)
    if base and is_sample and not base.is_sample:
        raise UserError("This is the sample vocabulary, and a real one is loaded. The two never mix.")
    if base and base.is_sample == is_sample:
        for name in base.origins.keys() - origins.keys():
            shutil.copytree(base.folder / releases.SOURCES / name, folder / name)
            origins[name] = base.origins[name]
    return origins


def _describe(tables: ReleaseTables, origins: Origins) -> dict[str, Any]:
    omop = origins.get("athena", {})
    targets = tables.concepts.select("key", "domain", "vocabulary", "concept_class", target=IS_TARGET).filter("target")
    notes = list(omop.get("notes", []))
    if omop and (without_id := targets.filter(pl.col("key") < 0).height):
        notes.append(
            f"{without_id:,} terms of the LOINC table are not in the Athena download. They can be approved, but they "
            "have no OMOP id and stay out of OMOP exports until a download has them."
        )
    if "loinc" not in origins and not omop.get("is_sample") and (targets["vocabulary"] == LOINC).any():
        notes.append(
            "Lab tests are ranked less well from Athena alone, which lacks LOINC's list of common tests and its "
            "example units. Download LOINC's own zip from loinc.org/downloads and load it too; Athena stays loaded."
        )
    labels = [origins[name]["label"] for name in sorted(origins)]
    return {
        "label": labels[0] if omop.get("is_sample") else " + ".join(labels),
        "has_omop_ids": bool(omop),
        "is_sample": omop.get("is_sample", False),
        "built_at": timezone.now().isoformat(),
        "origins": origins,
        "versions": ({LOINC: origins["loinc"]["version"]} if "loinc" in origins else {}) | omop.get("versions", {}),
        "counts": {
            "concepts": tables.concepts.height,
            "targets": targets.height,
            "synonyms": tables.synonyms.height,
            "relationships": tables.relationships.height,
        },
        "partitions": sorted(targets.group_by("domain", "vocabulary").len().rows()),
        "classes": sorted(targets["concept_class"].unique()),
        "notes": notes,
    }
