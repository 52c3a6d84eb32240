"""The forms that make and configure a list."""

import re
from typing import Any

from django import forms

from mapper.accounts.models import User
from mapper.codelists import limits, vocabulary_ids
from mapper.codelists.columns import LABELS
from mapper.codelists.files import Choices
from mapper.codelists.keys import CDM_CODE_LENGTH, SEPARATORS
from mapper.codelists.models import CodeList, Role
from mapper.vocabulary import lookup

ENCODINGS = {
    "": "Unicode or Western",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp850": "Western (DOS)",
    "mac_roman": "Western (old Mac)",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
}


def _pairs(values: Any) -> list[tuple[str, str]]:
    return [(value, value) for value in values]


class FileForm(forms.Form):
    file = forms.FileField(
        label="CSV, TSV or Excel file",
        help_text=limits.SUMMARY,
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx,.xlsm,.xls"}),
        error_messages={"empty": "The file is empty."},
    )


class ExportCodesForm(forms.Form):
    separator = forms.ChoiceField(label="Joined by", choices=_pairs(SEPARATORS), required=False)
    short_codes = forms.BooleanField(
        label=f"Export a stable short code for each code of over {CDM_CODE_LENGTH} characters", required=False
    )


class ChoicesForm(ExportCodesForm):
    """How to read an upload. It starts from what the preview used."""

    header_line = forms.IntegerField(label="Header row (0 if none)", min_value=0, max_value=10_000, required=False)
    whole = forms.BooleanField(label="This file is the whole list: mark the codes it lacks as vanished", required=False)

    def __init__(self, data: Any, choices: Choices, preview: dict[str, Any]) -> None:
        keying = preview.get("keying", {})
        initial = {
            "sheet": preview.get("sheet", ""),
            "encoding": choices.encoding,
            "header_line": preview.get("header_line", choices.header_line),
            "key": keying.get("columns", choices.key or []),
            "separator": keying.get("separator", choices.separator),
            "short_codes": keying.get("short_codes", choices.short_codes),
            "whole": choices.whole,
        } | {f"{field}_column": header for field, header in preview.get("columns", {}).items()}
        super().__init__(data, initial=initial, label_suffix="")
        self.before = choices
        if preview.get("sheets"):
            self.fields["sheet"] = forms.ChoiceField(choices=_pairs(preview["sheets"]), required=False)
        else:
            self.fields["encoding"] = forms.ChoiceField(choices=list(ENCODINGS.items()), required=False)
        if "columns" in preview:
            headers = [("", "None"), *_pairs(preview["headers"])]
            for field, label in LABELS.items():
                self.fields[f"{field}_column"] = forms.ChoiceField(label=label, choices=headers, required=False)
            self.fields["key"] = forms.MultipleChoiceField(
                choices=preview["key_choices"], required=False, widget=forms.CheckboxSelectMultiple
            )

    def column_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.endswith("_column")]

    def choices(self) -> Choices:
        """A choice that rests on a changed one is guessed afresh: columns on the table, and the key on the columns."""
        data, changed = self.cleaned_data, set(self.changed_data)
        new = Choices(sheet=data.get("sheet", ""), encoding=data.get("encoding", ""), whole=data["whole"])
        new.separator = data["separator"]
        new.short_codes = data["short_codes"] if "short_codes" in changed else self.before.short_codes
        if "sheet" not in changed:
            new.header_line = data["header_line"] if "header_line" in changed else self.before.header_line
        if changed & {"sheet", "encoding", "header_line"} or "key" not in data:
            return new
        picked = {field: data[f"{field}_column"] for field in LABELS}
        moved = {field for field in LABELS if f"{field}_column" in changed}
        for field in (field for field in LABELS if field in moved and picked[field]):
            picked |= {other: "" for other, header in picked.items() if header == picked[field] and other != field}
        new.columns = dict(picked)
        if not moved:
            new.key = data["key"] if "key" in changed else self.before.key
        return new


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
