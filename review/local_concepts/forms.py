"""The forms of the local concepts' pages. `definitions.Rules` checks what they hold."""

import re
from typing import Any

from django import forms

from mapper.vocabulary import lookup
from review.local_concepts import definitions


class ConceptForm(forms.Form):
    name = forms.CharField(max_length=255, widget=forms.TextInput({"autofocus": True}))
    parents = forms.CharField(
        label="Parent's concept id",
        max_length=500,
        required=False,
        help_text="The nearest broader standard concept. Put commas between several.",
    )
    domain = forms.ChoiceField(required=False, help_text="It decides which table of the CDM the records go to.")
    concept_id = forms.IntegerField(
        label="Concept id",
        required=False,
        widget=forms.TextInput({"inputmode": "numeric", "placeholder": "A free one"}),
        help_text="Above 2 billion. It cannot be changed later.",
    )
    vocabulary = forms.CharField(
        label="Vocabulary id",
        max_length=20,
        required=False,
        widget=forms.TextInput({"placeholder": definitions.DEFAULT_VOCABULARY}),
    )
    code = forms.CharField(max_length=50, required=False, widget=forms.TextInput({"placeholder": "The concept id"}))
    concept_class = forms.CharField(
        label="Class", max_length=20, required=False, widget=forms.TextInput({"placeholder": definitions.DEFAULT_CLASS})
    )

    def __init__(self, data: Any, initial: dict[str, Any], *, new: bool) -> None:
        super().__init__(data, initial=initial, label_suffix="")
        choices = [("", "The same as its parent"), *((domain, domain) for domain in definitions.domains())]
        self.fields["domain"].choices = choices  # type: ignore[attr-defined]
        if not new:
            del self.fields["concept_id"]

    def clean_parents(self) -> tuple[int, ...]:
        pieces = [piece for piece in re.split(r"[\s,;]+", self.cleaned_data["parents"]) if piece]
        if not all(map(lookup.CONCEPT_ID.fullmatch, pieces)):
            raise forms.ValidationError("Give the parent's concept id, which is a number. “Find a parent” fills it in.")
        return tuple(map(int, pieces))


class ImportForm(forms.Form):
    file = forms.FileField(
        label="Concepts",
        help_text="A CSV, TSV or Excel file shaped like CONCEPT. A column parent_concept_id can give the parents.",
    )
    relationships = forms.FileField(
        required=False, help_text="Optional: a CONCEPT_RELATIONSHIP file, whose “Is a” rows give the parents."
    )
    overwrite = forms.BooleanField(required=False, label="Replace concepts that the file describes differently")
