"""Reads a local name as a drug, and compares it with the vocabulary's drugs part by part."""

import re

import numpy as np

from ml import arrays
from ml.arrays import NO_ROWS, Array
from ml.knowledge import drugs, phrases
from ml.retrieval.drug_table import DrugTable
from ml.retrieval.lexicon import How, Piece, Sense
from ml.retrieval.query import Field, Query

FORM_GROUPS = ("route", "form", "release", "detail")
# These were chosen on the benchmark's drug sets. A name counts as said when the code has this share of it.
SAID = 0.6
# How many brands and sets of ingredients are followed up, and how far below the best brand another may be.
BRANDS, MIXTURES, BRAND_MARGIN = 4, 10, 0.15
MOST_NUMBERS = 12

_ATC_CODE = re.compile(r"(?<![A-Z\d])[A-Z]\d\d[A-Z]{2}\d\d(?!\d)")


def _same(values: Array, asked: Array) -> Array:
    """Adds a last dimension, for the asked values."""
    return np.abs(values[..., None] - asked) <= drugs.ROUNDING * asked


def _senses(piece: Piece) -> list[Sense]:
    """In a drug's name, `mg` is no magnesium, and two letters are too few to guess from."""
    is_short = len(piece.text) <= 2 and piece.text.isascii() and not piece.text.isdigit()
    return [sense for sense in piece.senses if sense.how == How.EXACT or not is_short]


class DrugQuery:
    """A set of the query's pieces is held as the bits of an integer."""

    def __init__(self, table: DrugTable, query: Query) -> None:
        self.table, term = table, query.term
        self._read_names(query)
        self.by_atc = np.zeros(table.first_brand)
        for code in _ATC_CODE.findall(" ".join(term).upper())[:3]:
            self.by_atc[table.ingredients_in(table.index.by_code(code))] = 1
        strengths = (drugs.strengths(term.name) or drugs.strengths(term.local_name))[:MOST_NUMBERS]
        readings = [(at, *reading) for at, own in enumerate(strengths) for reading in own.readings if reading[1]]
        self.strength_of = np.array([at for at, _, _ in readings], int)[:, None] == np.arange(len(strengths))
        self.dimensions = np.array([dimension for _, dimension, _ in readings], str)
        self.values = np.array([value for _, _, value in readings])
        self.numbers = np.array(drugs.numbers(term.name)[:MOST_NUMBERS])
        self.quantities = np.array(drugs.quantities(term.name)[:MOST_NUMBERS])
        forms = phrases.of_file("drug_forms.tsv")
        self.form = forms.by_group(f"{term.category} ; {term.unit}") | forms.by_group(
            f"{term.name} ; {term.local_name}"
        )
        # In the order of `PARTS`. No name is taken to state a box.
        self.states = (bool(strengths), bool(self.form), self.has_brand > SAID, drugs.states_volume(term.name), False)

    def _read_names(self, query: Query) -> None:
        """How fully the query says each substance, ingredient and brand, and with which pieces."""
        table, size = self.table, self.table.first_brand
        pieces = [piece for piece, field in zip(query.pieces, query.fields, strict=True) if field <= Field.LOCAL_NAME]
        found = [(w, at, sense.strength) for at, p in enumerate(pieces) for sense in _senses(p) for w in sense.words]
        word, piece, strength = np.array(found).reshape(-1, 3).T
        words, slot = np.unique(word.astype(int), return_inverse=True)
        vouched = np.zeros((len(words), len(pieces)))
        np.maximum.at(vouched, (slot, piece.astype(int)), strength)
        at, counts = arrays.gather(table.names.indptr, words)
        names, line = np.unique(table.names.indices[at], return_inverse=True)
        by_piece, shares = vouched.repeat(counts, axis=0), table.names.data[at]
        said = np.bincount(line, shares * by_piece.max(axis=1, initial=0), len(names))
        self.bits = 1 << np.arange(len(pieces))
        covers = np.zeros(len(names), np.int64)
        np.bitwise_or.at(covers, line, (by_piece >= SAID) @ self.bits)

        is_substance, is_alias = names < size, names >= table.first_alias
        is_brand = ~is_substance & ~is_alias
        self.said, self.named, self.aliased = np.zeros((3, size))
        self.said[names[is_substance]] = said[is_substance]
        np.maximum.at(self.named, table.ingredient_of[names[is_substance]], said[is_substance])
        aliases = table.alias_of[names[is_alias] - table.first_alias]
        np.maximum.at(self.aliased, aliases, said[is_alias])
        self.covers, self.alias_covers = np.zeros((2, size), np.int64)
        self.covers[names[is_substance]] = covers[is_substance]
        np.bitwise_or.at(self.alias_covers, aliases, covers[is_alias] * (said[is_alias] >= SAID))
        # A piece is worth as much as it says of the ingredient that it names best.
        naming = (shares * (said * is_substance * (said >= SAID))[line])[:, None] * by_piece
        self.worth = naming.max(axis=0, initial=0) ** 2

        brands = names[is_brand] - size
        self.brand_said, self.brand_alone = np.zeros((2, table.first_alias - size))
        self.brand_said[brands] = said[is_brand]
        # Many brands are an ingredient's name and a maker's. Only a piece that names no ingredient proves a brand.
        free = ((covers[is_brand, None] & self.bits) > 0) * (1 - np.sqrt(self.worth))
        self.brand_alone[brands] = said[is_brand] * free.max(axis=1, initial=0)
        self.has_brand = float(self.brand_alone.max(initial=0))
        best = brands[arrays.largest(said[is_brand], BRANDS)]
        self.brands = best[self.brand_said[best] >= max(SAID, said[is_brand].max(initial=0) - BRAND_MARGIN)]
        self.by_brand = np.zeros(size)
        for brand in self.brands[::-1, None]:
            self.by_brand[table.ingredients_in(arrays.members(table.rows_by_brand, brand))] = self.brand_said[brand]

    def related_rows(self) -> Array:
        """Every drug of the likeliest brands and sets of ingredients."""
        table = self.table
        ingredients = np.flatnonzero(np.max([self.named, self.aliased, self.by_brand, self.by_atc], axis=0) >= SAID)
        if not len(ingredients):
            return NO_ROWS
        mixtures = np.unique(table.mixture_of_substance[arrays.members(table.places_by_ingredient, ingredients)])
        f = self._ingredients(mixtures)
        best = mixtures[arrays.largest(f["ingredients_meant"] + f["ingredients_found"] / 2, MIXTURES)]
        return np.union1d(arrays.members(table.rows_by_mixture, best), arrays.members(table.rows_by_brand, self.brands))

    def compare(self, rows: Array) -> dict[str, Array]:
        table = self.table
        mixtures, at = np.unique(table.mixture_of_row[rows], return_inverse=True)
        features = {name: values[at] for name, values in self._ingredients(mixtures).items()}
        brand = table.parts["brand"].of_row[rows]
        features |= {"brand_said": self.brand_said[brand], "brand_alone": self.brand_alone[brand]}
        features["brand_unsaid"] = (brand > 0) * (1 - self.brand_said[brand])
        features["brand_missed"] = np.maximum(self.has_brand - self.brand_alone[brand], 0)
        return features | self._amounts(rows) | self._forms(rows)

    def _ingredients(self, mixtures: Array) -> dict[str, Array]:
        """`named` and `meant` are shares of the concept's ingredients, and `found` is a share of the code's."""
        at, counts = arrays.gather(self.table.mixture_ptr, mixtures)
        substances, first = self.table.substances[at], arrays.pointers(counts)[:-1]
        own = self.table.ingredient_of[substances]
        meant = np.max([self.named[own], self.aliased[own], self.by_brand[own], self.by_atc[own]], axis=0)
        covers = np.bitwise_or.reduceat(self.covers[substances] | self.covers[own] | self.alias_covers[own], first)
        covered = (covers[:, None] & self.bits) > 0
        means = {"ingredients_named": self.named[own], "ingredients_meant": meant, "salts_said": self.said[substances]}
        means |= {"ingredients_by_brand": self.by_brand[own], "ingredients_by_atc": self.by_atc[own]}
        return {name: np.add.reduceat(values, first) / counts for name, values in means.items()} | {
            "least_ingredient": np.minimum.reduceat(meant, first),
            "best_ingredient": np.maximum.reduceat(meant, first),
            "ingredients_found": covered @ self.worth / (self.worth.sum() + 1e-6),
            "ingredient_missed": (~covered * self.worth).max(axis=1, initial=0),
            "ingredient_count": np.log(counts),
            "has_salt": np.maximum.reduceat(substances != own, first),
        }

    def _amounts(self, rows: Array) -> dict[str, Array]:
        """A strength is `equal` in its own unit or as a container's total, and `alike` if only the number agrees."""
        table, quantity_count = self.table, len(self.table.quantities)
        pairs = table.parts["strength"].of_row[rows].astype(np.int64) * quantity_count
        pairs, at = np.unique(pairs + table.parts["quantity"].of_row[rows], return_inverse=True)
        strength, quantity = pairs // quantity_count, table.quantities[pairs % quantity_count]
        dimensions, values = table.strengths.dimensions[strength], table.strengths.values[strength]
        used = dimensions != ""
        comparable, same = dimensions[..., None] == self.dimensions, _same(values, self.values)
        per_ml = dimensions[..., None] == np.char.add(self.dimensions, "/ml")
        as_total = per_ml & _same(values * quantity[:, None], self.values)
        equal = (comparable & same) | as_total
        near = equal | (same & used[..., None])
        # A number with no unit may be in grams or micrograms.
        alike = near.any(axis=2) | _same(values, np.outer(self.numbers, (1, 1e3, 1e-3)).ravel()).any(axis=2) & used
        distance = np.where(comparable, np.abs(np.log(values[..., None] / self.values)), 9).min(axis=2, initial=9)
        count, asked = np.maximum(used.sum(axis=1), 1), max(1, self.strength_of.shape[1])
        holds = _same(quantity, self.quantities).any(axis=1)
        features = {
            "strengths_equal": equal.any(axis=2).sum(axis=1) / count,
            "strengths_near": near.any(axis=2).sum(axis=1) / count,
            "strengths_alike": alike.sum(axis=1) / count,
            "strengths_close": np.exp(-4 * distance).sum(axis=1) / count,
            "strengths_found": (near.any(axis=1) @ self.strength_of).sum(axis=1) / asked,
            "strength_as_total": as_total.any(axis=(1, 2)),
            "strength_differs": (comparable.any(axis=2) & ~alike).any(axis=1),
            "strength_unsaid": (used & ~alike).sum(axis=1) / count,
            "per_volume": dimensions[:, 0] == "mg/ml",
            "quantity_equal": holds,
            "quantity_unsaid": (quantity > 0) & ~holds,
        }
        return {name: column[at] for name, column in features.items()}

    def _forms(self, rows: Array) -> dict[str, Array]:
        forms, at = np.unique(self.table.parts["form"].of_row[rows], return_inverse=True)
        features = {}
        for group in FORM_GROUPS:
            ours, empty = self.form.get(group, frozenset()), frozenset[str]()
            theirs = [self.table.forms[form].get(group, empty) for form in forms.tolist()]
            shared, stated = np.array([(len(ours & own), len(own)) for own in theirs]).T
            features[f"{group}_equal"] = (shared / np.maximum(stated + len(ours) - shared, 1))[at]
            features[f"{group}_differs"] = ((shared == 0) & (stated > 0) & bool(ours))[at]
            features[f"{group}_unsaid"] = ((stated > 0) & (not ours))[at]
        return features
