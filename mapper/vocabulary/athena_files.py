"""The files of an Athena download that a release is built from, and their columns."""

HEADERS = {
    "CONCEPT.csv": "concept_id concept_name domain_id vocabulary_id concept_class_id standard_concept concept_code "
    "valid_start_date valid_end_date invalid_reason",
    "CONCEPT_SYNONYM.csv": "concept_id concept_synonym_name language_concept_id",
    "CONCEPT_RELATIONSHIP.csv": "concept_id_1 concept_id_2 relationship_id valid_start_date valid_end_date "
    "invalid_reason",
    "VOCABULARY.csv": "vocabulary_id vocabulary_name vocabulary_reference vocabulary_version vocabulary_concept_id",
}
# The start and end dates of a row that is always valid.
DATES = ("19700101", "20991231")
# The language_concept_id of English.
ENGLISH = 4180186
