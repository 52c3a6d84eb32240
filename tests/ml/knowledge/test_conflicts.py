import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml.knowledge.conflicts import check
from ml.types import Axes, Entry, Term


def lab(prop="MCnc", time="Pt", system="Ser/Plas", name="Glucose", scale="Qn", **more):
    return Entry(1, name, "Measurement", axes=Axes(name, prop, time, system, scale), **more)


def ids(term, entry, domains=()):
    return [conflict.id for conflict in check(term, entry, domains)]


@pytest.mark.parametrize(
    ("term", "entry", "expected"),
    [
        (Term("Glucose", unit="mg/dL"), lab("SCnc"), ["unit"]),
        (Term("Glucose (mmol/L)"), lab("MCnc"), ["unit"]),
        (Term("Glucose", unit="mg/dL"), lab("MCnc"), []),
        (Term("Glucose", unit="furlongs"), lab("SCnc"), []),
        (Term("Glucose", unit="mg/dL"), lab("SCnc", example_units="mmol/L;mg/dL"), []),
        (Term("Neutrophils", unit="%"), lab("NCnc"), ["unit"]),
        (Term("HbA1c", unit="mmol/mol"), lab("MFr", example_units="%"), ["unit"]),
        (Term("HbA1c", unit="mmol/mol"), lab("SFr"), []),
        (Term("HbA1c", unit="%"), lab("MFr"), []),
        (Term("Monocytes", category="Manual differential"), lab(name="Monocytes by Automated count"), ["type"]),
        (Term("Platelets", category="CBC with manual diff"), lab(name="Platelets by Automated count"), []),
        (Term("U-Gluk"), lab(), ["specimen"]),
        (Term("Glucose", specimen="Blood"), lab(), []),
        (Term("Glucose", specimen="Urine"), lab(system="XXX"), []),
        (Term("Glucose, arterial"), lab(system="BldV"), ["specimen"]),
        (Term("Glucose, pleural"), lab(system="Body fld"), []),
        (Term("Glucose, pleural"), lab(system="Synv fld"), ["specimen"]),
        (Term("Glucose, 24 hr urine"), lab(system="Urine"), ["timing"]),
        (Term("Glucose, random urine"), lab(time="24H", system="Urine"), ["timing"]),
        (Term("dU-Gluk"), lab(time="24H", system="Urine"), []),
        (Term("Glucose 2 hr"), lab(name="Glucose --1 hour post dose glucose"), ["timing"]),
        (Term("Glucose 120 min"), lab(name="Glucose --2 hours post dose glucose"), []),
        (Term("Rubella IgM"), lab(name="Rubella virus IgG Ab"), ["type"]),
        (Term("P-BNP"), lab(name="Natriuretic peptide.B prohormone N-Terminal"), ["type"]),
        (Term("NT-pro BNP"), lab(name="Natriuretic peptide B"), ["type"]),
        (Term("NT-pro BNP"), lab(name="Natriuretic peptide.B prohormone N-Terminal"), []),
        (Term("Factor 8"), lab(name="Coagulation factor IX"), ["number"]),
        (Term("Factor 8"), lab(name="Coagulation factor VIII"), []),
        (Term("Waxy casts", unit="#/lpf"), lab("Naric", name="Waxy casts by Microscopy high power field"), ["type"]),
        (Term("Waxy casts", unit="/[LPF]"), lab("Naric", name="Waxy casts by Microscopy low power field"), []),
        (Term("Platelets, manual"), lab(name="Platelets by Automated count"), ["type"]),
        (Term("Platelets auto"), lab(name="Platelets by Manual count"), ["type"]),
        (Term("Cancer Antigen 27.29"), lab(name="Cancer Ag 125"), ["number"]),
        (Term("CA 15-3"), lab(name="Cancer Ag 19-9"), ["number"]),
        (Term("CA27.29"), lab(name="Cancer Ag 27-29"), []),
        (Term("CA199"), lab(name="Cancer Ag 19-9"), []),
        (Term("S-Ca-12-5"), lab(name="Cancer Ag 125"), []),
        (Term("IL-6"), lab(name="Interleukin 10"), ["number"]),
        (Term("Quantitative VDRL"), lab("PrThr", scale="Ord"), ["scale"]),
        (Term("Quantitative VDRL"), lab("Titr", scale="SemiQn"), []),
        (Term("VDRL with reflex to titer"), lab("PrThr", scale="Ord"), []),
        (Term("hCG qual"), lab(), ["scale"]),
        (Term("RDW", unit="fL"), lab("DistWidth", example_units="%"), ["unit"]),
        (Term("RDW", unit="%"), lab("DistWidth", example_units="fL"), ["unit"]),
        (Term("RDW", unit="fl"), lab("DistWidth", example_units="fL"), []),
        (Term("eGFR"), lab(name="GFR among black population"), ["population"]),
        (Term("eGFR non-African American"), lab(name="GFR among black population"), ["population"]),
        (Term("eGFR non-African American"), lab(name="GFR among non black population"), []),
        (Term("eGFR if Black"), lab(name="GFR among black population"), []),
        (Term("Hematocrit"), lab(name="Hematocrit of Blood from Fetus"), ["population"]),
        (Term("pCO2", category="Arterial blood gas"), lab(system="BldV"), ["specimen"]),
        (Term("pO2", category="Arterial blood gas"), lab(name="Oxygen", system="Bld"), ["specimen"]),
        (Term("Sodium", category="Arterial blood gas"), lab(name="Sodium", system="Bld"), []),
        (Term("pCO2", "Blood", category="VBG"), lab(system="BldA"), ["specimen"]),
        (Term("pCO2, venous", category="Arterial blood gas"), lab(system="BldV"), []),
        (Term("Glucose", category="Urinalysis"), lab(), ["specimen"]),
        (Term("Glucose", "Serum", category="Urinalysis"), lab(), []),
    ],
)
def test_laboratory_checks(term, entry, expected):
    assert ids(term, entry) == expected


@pytest.mark.parametrize(
    ("name", "concept", "expected"),
    [
        ("Fracture of left femur", "Fracture of right femur", ["side"]),
        ("Fractuur femur links", "Fracture of right femur", ["side"]),
        ("Fracture of femur", "Fracture of left femur", ["side"]),
        ("Fracture of left femur", "Fracture of femur", []),
        ("LVH", "Left ventricular hypertrophy", []),
        ("Migraine without aura", "Migraine with aura", ["negation"]),
        ("Migraine with aura", "Migraine without aura", ["negation"]),
        ("Migraine without aura", "Migraine", []),
        ("Hodgkin lymphoma", "Non-Hodgkin's lymphoma", ["negation"]),
        ("Nontraumatic subdural hemorrhage", "Traumatic subdural hemorrhage", ["negation"]),
        ("Nontraumatic subdural hemorrhage", "Non-traumatic subdural hemorrhage", []),
        ("Adrenal hypoplasia", "Adrenal hyperplasia", ["type"]),
        ("Hypo- or hyperkalemia", "Hypokalemia", []),
        ("Hypo- or hyperkalemia", "Hyperkalemia", []),
        ("Hyper/hypothyroidism", "Hyperthyroidism", []),
        ("Hypokalemia", "Hypo and hyperkalemia", []),
        ("Hypo- or hyperkalemia with hypernatremia", "Hyponatremia", ["type"]),
        ("Pre-, intra- and post-operative care", "Preoperative care", []),
        ("Pre- and postoperative care", "Intraoperative care", ["type"]),
        ("Post-op hypotension", "Preoperative hypotension", ["type"]),
        ("Post-op pressure ulcer", "Preoperative pressure ulcer", ["type"]),
        ("Pre op hypokalemia", "Preoperative hypokalemia", []),
        ("Intrapartum hemorrhage", "Postpartum hemorrhage", ["type"]),
        ("Intrahepatic cholestasis", "Extrahepatic cholestasis", ["type"]),
        ("Extrahepatic jaundice", "Posthepatic jaundice", []),
        ("Postthrombotic syndrome", "Microthrombosis", []),
        ("Microalbuminuria", "Hypoalbuminemia", []),
        ("Microalbuminuria", "Macroalbuminuria", ["type"]),
        ("Hypertension with hypokalemia", "Hypokalemia", []),
        ("Pre-prandial nausea", "Postprandial nausea", ["type"]),
        ("Peroperative bleeding", "Postoperative bleeding", ["type"]),
        ("Peroperative bleeding", "Intraoperative bleeding", []),
        ("Tear of medial meniscus", "Tear of lateral meniscus", ["type"]),
        ("Very-long-chain acyl-CoA dehydrogenase deficiency", "Long-chain acyl-CoA dehydrogenase deficiency", ["type"]),
        ("Apyrexial", "Fever", ["negation"]),
        ("Apyrexial", "Afebrile", []),
        ("Painless", "Pain", ["negation"]),
        ("Painless jaundice", "Jaundice", []),
        ("Ulcer with or without perforation", "Ulcer with perforation", []),
        ("Diabetes type II", "Type 1 diabetes mellitus", ["number"]),
        ("Diabetes type II", "Type 2 diabetes mellitus", []),
        ("CKD stage IIIa", "Chronic kidney disease stage 3", []),
        ("2nd degree AV block", "First degree atrioventricular block", ["number"]),
        ("Hepatitis B", "Viral hepatitis C", ["number"]),
        ("Acute pancreatitis", "Chronic pancreatitis", ["type"]),
        ("Acute on chronic renal failure", "Chronic renal failure", []),
    ],
)
def test_condition_checks(name, concept, expected):
    assert ids(Term(name), Entry(1, concept, "Condition")) == expected


@pytest.mark.parametrize(
    ("name", "concept", "expected"),
    [
        ("Paracetamol 500mg tab", "acetaminophen 325 MG Oral Tablet", ["strength"]),
        ("Paracetamol 0,5 g tab", "acetaminophen 500 MG Oral Tablet", []),
        ("Paracetamol 500mg tab", "acetaminophen", []),
        ("Levothyroxine 50 mcg", "levothyroxine sodium 0.05 MG Oral Tablet", []),
        ("Amoxicillin 250 mg/5 mL susp", "amoxicillin 50 MG/ML Oral Suspension", []),
        ("Amoxicillin 125 mg/5 mL susp", "amoxicillin 50 MG/ML Oral Suspension", ["strength"]),
        ("Furosemide 20 mg inj", "2 ML furosemide 10 MG/ML Injection", []),
        ("Heparin 5,000 units/mL", "heparin 5000 UNT/ML Injectable Solution", []),
        ("Hydrocortisone 1% cream 30 g", "hydrocortisone 10 MG/ML Topical Cream", []),
        ("Co-amoxiclav 875/125 mg", "amoxicillin 875 MG / clavulanate 125 MG Oral Tablet", []),
        ("Co-amoxiclav 500mg/125mg", "amoxicillin 875 MG / clavulanate 125 MG Oral Tablet", ["strength"]),
        ("Fentanyl 25 mcg/h patch", "72 HR fentanyl 0.025 MG/HR Transdermal System", []),
        ("Omeprazole 20 mg caps", "omeprazole 20 MG Delayed Release Oral Tablet", ["form"]),
        ("Enoxaparin 40 mg/0.4 mL syr", "0.4 ML enoxaparin sodium 100 MG/ML Prefilled Syringe", []),
        ("Ondansetron 4 mg/5 mL syr", "ondansetron 0.8 MG/ML Oral Solution", []),
        ("Morphine 2 mg/mL oral syringe", "morphine sulfate 2 MG/ML Prefilled Syringe", ["form"]),
        ("Ciprofloxacin eye drops", "ciprofloxacin Otic Solution", ["form"]),
    ],
)
def test_drug_checks(name, concept, expected):
    assert ids(Term(name), Entry(1, concept, "Drug")) == expected


def test_a_match_through_a_retired_name_alone_is_a_conflict():
    sources = (("1", "DOG BITE"), ("2", "Acidosis, renal tubular"))
    entry = Entry(1, "Renal tubular acidosis", "Condition", sources=sources, retired=("DOG BITE",))
    assert ids(Term("Bite of dog"), entry) == ["retired"]
    assert ids(Term("Bite of dog"), entry._replace(retired=())) == []
    assert ids(Term("Tubular acidosis"), entry._replace(retired=("Acidosis, renal tubular",))) == []


def test_another_domain_is_a_warning_only_when_the_list_names_domains():
    entry = Entry(1, "Fall", "Observation")
    assert ids(Term("Fall"), entry) == ids(Term("Fall"), entry, ["Condition", "Observation"]) == []
    assert check(Term("Fall"), entry, ["Condition"])[0].message == (
        "The concept is in the Observation domain, and this list maps to Condition."
    )


def test_the_explanation_names_both_sides():
    (conflict,) = check(Term("Glucose", unit="mg/dL"), lab("SCnc"))
    assert conflict.message == "The concept measures moles per volume (SCnc), which is not reported in mg/dL."


fragments = st.sampled_from(
    [
        "left",
        "no",
        "without",
        "type",
        "II",
        "0",
        "5",
        "1.2.3",
        ",",
        ".",
        "/",
        "-",
        "mg",
        "ml",
        "%",
        "h",
        "2nd",
        "non",
        "尿",
        "²",
        "(",
        ")",
        "10^",
        "e9",
        "S-",
    ]
)
names = st.text(max_size=40) | st.lists(fragments, max_size=8).map(" ".join) | st.lists(fragments).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(names, names)
def test_any_text_can_be_checked_and_no_name_contradicts_itself(name, other):
    check(Term(name, other, other), lab(name=other, system=other))
    assert check(Term(name), Entry(1, name, "Drug")) == check(Term(name), Entry(1, name, "Condition")) == []
