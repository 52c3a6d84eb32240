"""Drug codes made up from the vocabulary's own names, written as pharmacies write them.

There are few public drug lists, and each has its own idea of the right level. These codes teach the ranker OMOP's rule
instead: the target is the most detailed drug that the name supports.
"""

import random
from collections import defaultdict

import numpy as np

from ml.knowledge import drug_names, drugs, files
from ml.knowledge.drug_names import DrugName
from ml.retrieval.index import Index
from ml.types import Example, Link, Term

# How often each class is drawn.
CLASSES = {
    "Clinical Drug": 34, "Branded Drug": 22, "Quant Clinical Drug": 12, "Quant Branded Drug": 8,
    "Clinical Drug Comp": 4, "Branded Drug Comp": 4, "Clinical Drug Form": 6, "Branded Drug Form": 5, "Ingredient": 5,
}  # fmt: skip
MOST_INGREDIENTS = 3
NOISE = ("", "", "", "", "", "(ward stock)", "30", "x 28", "UD", "fl")


def _strength(text: str, volume: str, chance: random.Random) -> str:
    number, unit = text.lower().replace("unt", "iu").replace("actuat", "dose").split()
    value = float(number)
    ways = [(value, unit)] * 2
    if unit.startswith("mg") and value < 1 and unit != "mg/mg":
        ways += [(value * 1000, "mcg" + unit[2:])] * 2
    if unit == "mg" and value >= 1000:
        ways.append((value / 1000, "g"))
    if unit == "mg/ml":
        ways += [(value / 10, "%"), (value * 5, "mg/5ml"), (value, "mg")]
    if unit == "mg/mg":
        ways = [(value * 100, "%"), (value * 1000, "mg/g")]
    if unit.endswith("/ml") and volume:
        total = value * float(volume)
        ways += [(total, f"{unit[:-2]}{volume}ml"), (total, unit[:-3])]
    value, unit = chance.choice(ways)
    return f"{np.format_float_positional(value, 6, fractional=False, trim='-')}{chance.choice(['', ' '])}{unit}"


def _form(form: str, chance: random.Random) -> str:
    """As the vocabulary has it, without its route, as the route alone, or in other words."""
    words = form.lower().split()
    synonyms = defaultdict(list)
    for spelling, meaning in files.pairs("drug_forms.tsv"):
        synonyms[meaning].append(spelling.rstrip("*"))
    short = [word for word in words if word not in ("oral", "topical")] or words
    others = [chance.choice(next((own for own in synonyms.values() if word in own), [word])) for word in short]
    return " ".join(chance.choice([words, short, short, others, words[:1] if len(words) == 2 else short]))


def _without_salt(ingredient: str) -> str:
    first, *others = ingredient.split() or [""]
    return first if first.lower() not in drugs.salts() and set(others) <= drugs.salts() else ingredient


def _written(name: DrugName, chance: random.Random) -> str:
    bare = list(map(_without_salt, name.ingredients))
    generic = chance.choice(["/", " + ", " and "]).join(chance.choice([bare, bare, list(name.ingredients)]))
    head = chance.choice([name.brand, name.brand, f"{generic} ({name.brand})"]) if name.brand else generic
    volume = name.quantity.removesuffix(" ML") if name.quantity.endswith(" ML") else ""
    strength = chance.choice(["/", " + "]).join(_strength(own, volume, chance) for own in name.strengths)
    # A full product is sometimes meant by a name that leaves its form out.
    form = "" if name.strengths and chance.random() < 0.1 else _form(name.form, chance)
    parts = [head, *chance.sample([strength, form], 2), f"{volume} ml" if volume else "", chance.choice(NOISE)]
    text = chance.choice([" ", " ", ", ", "; "]).join(filter(None, parts))
    return chance.choice([text, text.upper()])


def examples(index: Index, count: int) -> list[Example]:
    chance, classes = random.Random(0), index.label("class")
    rows = {kind: np.flatnonzero(classes.of_row == classes.values.index(kind)).tolist() for kind in CLASSES}
    made: list[Example] = []
    while len(made) < count:
        row = chance.choice(rows[kind := chance.choices(list(CLASSES), list(CLASSES.values()))[0]])
        name = drug_names.parse(index.strings(index.text_ptr[row : row + 1])[0], kind)
        if len(name.ingredients) <= MOST_INGREDIENTS and name.quantity[-2:] in ("", "ML"):
            term = Term(_written(name, chance), code=str(len(made)))
            made.append(Example(term, (Link(int(index.keys[row])),)))
    return made
