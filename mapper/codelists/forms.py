"""The forms that make and configure a list."""

import re
from typing import Any

from django import forms

from mapper.accounts.models import User
from mapper.codelists import vocabulary_ids
from mapper.codelists.keys import CDM_CODE_LENGTH, SEPARATORS
from mapper.codelists.models import CodeList, Role
from mapper.vocabulary import lookup


def _pairs(values: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in values]


class ExportCodesForm(forms.Form):
    separator = forms.ChoiceField(label="Joined by", choices=_pairs(SEPARATORS), required=False)
    short_codes = forms.BooleanField(
        label=f"Export a stable short code for each code of over {CDM_CODE_LENGTH} characters", required=False
    )


class TargetsForm(forms.ModelForm):
    """The targets of a list, or those that a project gives its new lists."""

    target_vocabularies = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="Tick none to search them all."
    )
    target_domains = forms.MultipleChoiceField(
        required=False, widget=forms.CheckboxSelectMultiple, help_text="Where you expect most concepts to be."
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{"label_suffix": "", **kwargs})
        facets = lookup.facets()
        for name, known in (("target_vocabularies", facets.vocabularies), ("target_domains", facets.domains)):
            field = self.fields[name]
            assert isinstance(field, forms.MultipleChoiceField)
            field.choices = _pairs(sorted({*known, *getattr(self.instance, name)}))


class NewListForm(TargetsForm):
    """Its `instance` comes from `Project.new_list`."""

    class Meta:
        model = CodeList
        fields = ("name", "source_vocabulary_id", "target_vocabularies", "target_domains")
        help_texts = {"source_vocabulary_id": "What the OMOP exports call this list. Up to 20 characters."}

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if not name.isprintable():
            raise forms.ValidationError("Use printable characters only.")
        if self.instance.project.lists.filter(name=name).exclude(pk=self.instance.pk).exists():
            raise forms.ValidationError("A list with this name already exists in the project.")
        return name

    def clean_source_vocabulary_id(self) -> str:
        value = self.cleaned_data["source_vocabulary_id"]
        if value == self.instance.source_vocabulary_id:
            return value
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_. -]*", value):
            raise forms.ValidationError("Start with a letter or digit, and use only those, spaces and _ . -")
        if set(vocabulary_ids.lists_with(value, self.instance.project)) - {self.instance.name}:
            raise forms.ValidationError("Another list has this id, so an ETL could not tell their codes apart.")
        if vocabulary_ids.is_standard(value):
            raise forms.ValidationError("A standard vocabulary has this id.")
        return value


class MemberForm(forms.Form):
    user = forms.ModelChoiceField(User.objects.all())
    role = forms.TypedChoiceField(choices=Role.choices, coerce=int, required=False, empty_value=None)
