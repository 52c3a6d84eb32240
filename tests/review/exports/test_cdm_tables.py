"""The OMOP exports, loaded beside a vocabulary into CDM 5.4 tables with their types, primary keys and foreign keys."""

import csv
import io
import re
from pathlib import Path

import pytest
from django.db import IntegrityError, connection, transaction

from mapper.vocabulary import sample
from review.formats.concept import LINKS
from tests.review.formats.helpers import GLUCOSE, STCM, UNIT, VALUE, A, B, C, bring, exported, members, whole

VALIDITY = "valid_start_date date NOT NULL, valid_end_date date NOT NULL, invalid_reason varchar(1)"
TO_CONCEPT, TO_VOCABULARY = "integer NOT NULL REFERENCES concept", "varchar(20) NOT NULL REFERENCES vocabulary"
TABLES = {
    "relationship": "relationship_id varchar(20) PRIMARY KEY",
    "vocabulary": """vocabulary_id varchar(20) PRIMARY KEY, vocabulary_name varchar(255) NOT NULL,
        vocabulary_reference varchar(255), vocabulary_version varchar(255), vocabulary_concept_id integer NOT NULL""",
    "concept": f"""concept_id integer PRIMARY KEY, concept_name varchar(255) NOT NULL, domain_id varchar(20) NOT NULL,
        vocabulary_id {TO_VOCABULARY}, concept_class_id varchar(20) NOT NULL, standard_concept varchar(1),
        concept_code varchar(50) NOT NULL, {VALIDITY}""",
    "concept_relationship": f"""concept_id_1 {TO_CONCEPT}, concept_id_2 {TO_CONCEPT},
        relationship_id varchar(20) NOT NULL REFERENCES relationship, {VALIDITY},
        PRIMARY KEY (concept_id_1, concept_id_2, relationship_id)""",
    "source_to_concept_map": f"""source_code varchar(50) NOT NULL, source_concept_id {TO_CONCEPT},
        source_vocabulary_id varchar(20) NOT NULL, source_code_description varchar(255),
        target_concept_id {TO_CONCEPT}, target_vocabulary_id {TO_VOCABULARY}, {VALIDITY}""",
}


def with_checks(columns):
    """SQLite ignores lengths and types, so they are spelled out as constraints."""
    columns = re.sub(r"(\w+) varchar\((\d+)\)", r"\1 text CHECK (length(\1) <= \2)", columns)
    columns = re.sub(r"(\w+) date ", r"\1 text CHECK (\1 IS date(\1)) ", columns)
    return re.sub(r"(\w+) integer ", r"\1 integer CHECK (\1 BETWEEN 0 AND 2147483647) ", columns)


@pytest.fixture
def cdm(vocabulary):
    """A cursor on empty tables, but for the sample vocabulary and concept 0."""
    concepts = [(row.id, row.vocabulary) for row in sample.rows().values()] + [(0, "None")]
    with connection.cursor() as cursor:
        for table, columns in TABLES.items():
            columns = with_checks(columns) if connection.vendor == "sqlite" else columns
            cursor.execute(f"CREATE TEMPORARY TABLE {table} ({columns})")
        cursor.executemany("INSERT INTO relationship VALUES (%s)", [[n] for pair in LINKS.values() for n in pair])
        cursor.executemany("INSERT INTO vocabulary VALUES (%s, '', '', '', 0)", list({(v,) for _, v in concepts}))
        cursor.executemany(
            "INSERT INTO concept VALUES (%s, '', '', %s, '', 'S', '', '1970-01-01', '2099-12-31', NULL)", concepts
        )
        yield cursor


def load(cursor, table, data):
    """As the manual says to on PostgreSQL. Returns the number of rows."""
    if connection.vendor == "postgresql":
        with connection.wrap_database_errors, cursor.copy(f"COPY {table} FROM STDIN (FORMAT csv, HEADER match)") as to:
            to.write(data)
        return cursor.rowcount
    header, *rows = csv.reader(io.StringIO(data.decode(), newline=""))
    statement = f"INSERT INTO {table} ({', '.join(header)}) VALUES ({', '.join(['%s'] * len(header))})"
    cursor.executemany(statement, [[cell or None for cell in row] for row in rows])
    return len(rows)


def test_both_exports_load_and_map_each_code_to_the_same_events(mixed, cdm):
    zipped = members(exported("concept")[0])
    files = {table: zipped[f"{table.upper()}.csv"] for table in ("vocabulary", "concept", "concept_relationship")}
    files["source_to_concept_map"] = exported("stcm")[0]
    assert [load(cdm, table, data) for table, data in files.items()] == [1, 10, 16, 7]
    cdm.execute("SELECT source_code, target_concept_id FROM source_to_concept_map WHERE target_concept_id > 0")
    mapped = sorted(cdm.fetchall())
    cdm.execute(
        "SELECT concept_code, concept_id_2 FROM concept JOIN concept_relationship ON concept_id_1 = concept_id "
        "WHERE relationship_id = 'Maps to'"
    )
    assert sorted(cdm.fetchall()) == mapped
    assert {code for code, _ in mapped} == {"007", "TEMP", "-1", "+", "a b/ü#\\"}


def test_the_tables_refuse_a_target_that_their_vocabulary_lacks(cdm):
    bring(f"{STCM}1,Lab,Wheeze,{A},\n")
    with pytest.raises(IntegrityError), transaction.atomic():
        load(cdm, "source_to_concept_map", exported("stcm")[0].replace(str(A).encode(), b"77"))


RESULTS = "result_id integer, person_id integer, taken_on date, code text, unit text, number float"
MEASUREMENT = f"""measurement_id integer PRIMARY KEY, person_id integer NOT NULL, measurement_concept_id {TO_CONCEPT},
    measurement_date date NOT NULL, measurement_type_concept_id integer NOT NULL,
    operator_concept_id integer REFERENCES concept, value_as_number float,
    value_as_concept_id integer REFERENCES concept, unit_concept_id integer REFERENCES concept,
    measurement_source_value varchar(50), measurement_source_concept_id integer REFERENCES concept,
    unit_source_value varchar(50)"""


@pytest.fixture
def manual(settings):
    return Path(settings.BASE_DIR, "docs", "etl.md").read_text(encoding="utf-8")


def statements(manual):
    return re.findall(r"```sql\n(.*?)```", manual, re.DOTALL)


def test_the_manuals_sql_fills_measurement(cdm, manual):
    create, insert, _ = statements(manual)
    bring(
        "source_code,source_name,unit,mapping_status,target_concept_id,target_role\n"
        f"GLU,Glucose,mg/dL,approved,{GLUCOSE.id},MAPS_TO\nGLU,Glucose,mg/dL,approved,{UNIT},MAPS_TO_UNIT\n"
        f"GLU,Glucose,,approved,{GLUCOSE.id},MAPS_TO\nGLU,Glucose,,approved,{VALUE},MAPS_TO_VALUE\n"
        f"GLU,Glucose,mmol/L,unchecked,{GLUCOSE.id},\nODD,Odd,,no_match,0,\nQC,Control,,not_clinical,,\n"
        f"DX,Asthma,,approved,{A},\n",
        "Lab",
        key=["unit"],
    )
    bring(f"source_code,source_name,target_concept_id\nODD,The same code in another list,{GLUCOSE.id}\n")
    files = members(whole("concept")[0]) | {"lookup.csv": whole("lookup")[0]}
    cdm.execute(f"CREATE TEMPORARY TABLE lab_result ({RESULTS})")
    cdm.execute(f"CREATE TEMPORARY TABLE measurement ({MEASUREMENT})")
    results = [("GLU", "mg/dL"), ("GLU", None), ("GLU", "mmol/L"), ("ODD", ""), ("QC", ""), ("DX", ""), ("NEW", "")]
    rows = [(number, *result) for number, result in enumerate(results)]
    cdm.executemany("INSERT INTO lab_result VALUES (%s, 1, '2026-01-31', %s, %s, 5.5)", rows)

    cdm.execute(create)
    for table, name in re.findall(r"\\copy (\w+) FROM '(.*?)' \(FORMAT csv, HEADER\)", manual):
        load(cdm, table, files[name])
    cdm.execute(insert)

    cdm.execute(
        "SELECT concept_code, measurement_concept_id, value_as_concept_id, unit_concept_id FROM measurement "
        "JOIN concept ON concept_id = measurement_source_concept_id ORDER BY measurement_id"
    )
    assert cdm.fetchall() == [
        ("GLU|mg/dL", GLUCOSE.id, None, UNIT),
        ("GLU|", GLUCOSE.id, VALUE, None),
        ("GLU|mmol/L", 0, None, 0),
        ("ODD|", 0, None, None),
        ("", 0, None, None),
    ]


def test_the_manuals_join_tells_two_names_of_a_code_apart_and_loses_no_other_code(cdm, manual):
    create, _, select = statements(manual)
    bring(f"source_code,source_name,target_concept_id\nS,Sepsis,{C}\nS,Spasm,{B}\nW,Wheeze,{A}\n", "Dx")
    cdm.execute(create.replace("unit text", "name text"))
    load(cdm, "lookup", whole("lookup")[0])
    cdm.execute("CREATE TEMPORARY TABLE diagnosis (diagnosis_id integer, code text, name text)")
    given = [(1, "S", "SEPSIS"), (2, "S", "Spasm"), (3, "S", "Stroke"), (4, "W", "Wheezing"), (5, "W", None)]
    cdm.executemany("INSERT INTO diagnosis VALUES (%s, %s, %s)", given)
    cdm.execute(select)
    assert sorted(cdm.fetchall()) == [(1, C), (2, B), (3, 0), (4, A), (5, A)]
