"""The files that LOINC's zip has beside its table, in the layout of its 2.7x and 2.8x releases."""

import csv
import sqlite3
from contextlib import closing

import polars as pl
import pytest

from mapper.errors import UserError
from mapper.ranking import service
from mapper.vocabulary import entries, loading, releases, sample
from ml.knowledge.conflicts import check
from ml.types import Term
from tests.mapper.vocabulary.helpers import GLUCOSE, add, athena, zipped

LACTATE, URINE_GLUCOSE = "Lactate [Moles/volume] in Blood", "Glucose [Moles/volume] in Urine"
VARIANT = "LOINC_NUM COMPONENT PROPERTY TIME_ASPCT SYSTEM SCALE_TYP METHOD_TYP CLASS SHORTNAME LONG_COMMON_NAME "
VARIANT += "RELATEDNAMES2 LinguisticVariantDisplayName"
PANEL, PANEL_CODE = "Zebra workup panel", "99999-1"


def write(path, header, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([header.split(), *rows])


@pytest.fixture
def folder(tmp_path, rows):
    table = sample.write_loinc_table(tmp_path / "Loinc_2.80" / "LoincTable") / "Loinc.csv"
    terms = pl.read_csv(table, infer_schema=False).with_columns(ORDER_OBS=pl.lit("Both"))
    panel = {"LOINC_NUM": PANEL_CODE, "COMPONENT": PANEL, "LONG_COMMON_NAME": PANEL, "ORDER_OBS": "Order"}
    pl.concat([terms, pl.DataFrame([panel])], how="diagonal").write_csv(table)
    lactate, glucose, more = rows[LACTATE].code, rows[GLUCOSE].code, tmp_path / "Loinc_2.80" / "AccessoryFiles"
    write(
        more / "LinguisticVariants" / "trTR19LinguisticVariant.csv",
        VARIANT,
        (lactate, "Süt asidi", "MolKons", "Anlık", "Kan", "Kant", *[""] * 6),
        ("12345-6", "Yok", *[""] * 10),
    )
    write(more / "LinguisticVariants" / "deAT24LinguisticVariant.csv", VARIANT, (glucose, *[""] * 10, "Traubenzucker"))
    write(more / "LinguisticVariants" / "LinguisticVariants.csv", "ID ISO_LANGUAGE", ("19", "tr"))
    write(more / "ConsumerName" / "ConsumerName.csv", "LoincNumber ConsumerName", (lactate, "Exertion acid, Blood"))
    members = [
        (1, PANEL_CODE, PANEL, at, at, code, "") for at, code in enumerate((PANEL_CODE, rows[URINE_GLUCOSE].code))
    ]
    write(
        more / "PanelsAndForms" / "PanelsAndForms.csv",
        "ParentId ParentLoinc ParentName ID SEQUENCE Loinc LoincName",
        *members,
    )
    write(more / "PanelsAndForms" / "Loinc.csv", "LOINC_NUM", (PANEL_CODE,))
    return tmp_path / "Loinc_2.80"


def by_name():
    return {entry.name: entry for part in entries.partitions() for entry in entries.stream(part)}


def test_translations_consumer_names_and_panels_help_ranking(folder, tmp_path, rows):
    rows["Ferritin [Mass/volume] in Serum or Plasma"].synonyms.append("储铁物:质量浓度:时间点:血清/血浆:定量型:")
    download = athena(tmp_path / "athena", rows)
    synonyms = download / "CONCEPT_SYNONYM.csv"
    synonyms.write_text(synonyms.read_text("utf-8").replace("定量型:\t4180186", "定量型:\t4182948"), "utf-8")
    loading.load([download, zipped(folder)])
    known = by_name()
    terms = [Term("Süt asidi"), Term("Traubenzucker"), Term("Exertion acid"), Term("储铁物")]
    terms += [Term("Glucose", unit="mmol/L", category=category) for category in ("Zebra workup", "Giraffe workup")]
    *found, filed, elsewhere = service.Session([]).rank_terms(terms)
    expected = [LACTATE, GLUCOSE, LACTATE, "Ferritin [Mass/volume] in Serum or Plasma"]
    assert [ranked.keys[0] for ranked in found] == [known[name].key for name in expected]
    in_panel, outside = (ranked.scores[ranked.keys.index(known[URINE_GLUCOSE].key)] for ranked in (filed, elsewhere))
    assert in_panel > 1.5 * outside


def test_a_result_conflicts_with_a_term_that_is_only_an_order(folder):
    loading.load([folder.parent])
    known = by_name()
    assert known[URINE_GLUCOSE].panels == (known[PANEL].key,)
    assert [conflict.id for conflict in check(Term("Zebra", unit="mg/dL"), known[PANEL])] == ["order"]
    assert not check(Term("Zebra"), known[PANEL]) + check(Term("Glucose", unit="mg/dL"), known[GLUCOSE])


def test_athena_alone_has_panels_and_asks_for_the_table(folder, tmp_path, rows):
    panel = add(rows, PANEL, links=[("Panel contains", GLUCOSE)])
    assert "loinc.org" in loading.load([athena(tmp_path / "athena", rows)]).notes[-1]
    assert by_name()[GLUCOSE].panels == (panel,)
    assert not any("loinc.org" in note for note in loading.load([folder]).notes)


def test_a_damaged_or_lone_file_is_refused_by_name(folder):
    names = folder / "AccessoryFiles" / "ConsumerName" / "ConsumerName.csv"
    with pytest.raises(UserError, match=r"ConsumerName\.csv only adds to the LOINC table"):
        loading.load([names])
    names.write_bytes(names.read_bytes()[:-9])
    with pytest.raises(UserError, match=r"ConsumerName\.csv is truncated"):
        loading.load([folder])


def test_a_release_from_before_these_files_opens_and_takes_a_new_download(folder, tmp_path):
    old = loading.load([folder]).folder
    with closing(sqlite3.connect(old / releases.DATABASE)) as database:
        database.execute("ALTER TABLE concept DROP COLUMN order_only")
    stored = old / releases.SOURCES / "loinc"
    pl.read_parquet((stored / "term.parquet").read_bytes()).drop("order_obs").write_parquet(stored / "term.parquet")
    for name in ("name", "member"):
        (stored / f"{name}.parquet").unlink()
    assert not by_name()[PANEL].order_only
    loading.load([athena(tmp_path / "athena")])
    assert by_name()[GLUCOSE].example_units
