import pytest

from ml.knowledge.drug_names import DrugName, parse


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("losartan potassium 50 MG [Cozaar]", DrugName(("losartan potassium",), ("50 MG",), brand="Cozaar")),
        ("lidocaine / prilocaine Topical Cream", DrugName(("lidocaine", "prilocaine"), form="Topical Cream")),
        ("polyethylene glycol 3350 17000 MG", DrugName(("polyethylene glycol 3350",), ("17000 MG",))),
        (
            "5 ML amoxicillin 50 MG/ML / clavulanate 12.5 MG/ML Oral Suspension [Augmentin] Box of 2 by Acme",
            DrugName(
                ("amoxicillin", "clavulanate"), ("50 MG/ML", "12.5 MG/ML"), "Oral Suspension", "Augmentin", "5 ML", True
            ),
        ),
        (
            "{7 (estradiol 1 MG Oral Tablet) / 7 (estradiol 2 MG Oral Tablet) } Pack [Twostep]",
            DrugName(("estradiol",), ("1 MG", "2 MG"), "Oral Tablet", "Twostep", is_pack=True),
        ),
        ("", DrugName(("",))),
    ],
)
def test_a_name_is_split_into_its_parts(name, expected):
    assert parse(name) == expected


def test_an_ingredient_has_no_form():
    assert parse("Castor Oil", "Ingredient") == DrugName(("Castor Oil",))
