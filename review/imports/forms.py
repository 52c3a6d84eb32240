"""The forms of the import wizard."""

from dataclasses import replace
from pathlib import PurePath
from typing import Any

from django import forms
from django.utils.functional import cached_property

from mapper.codelists import limits, vocabulary_ids
from mapper.codelists.forms import ExportCodesForm, NewListForm
from mapper.codelists.models import Policy, Project, Upload
from review.imports import wizard
from review.records.parsing import ImportOptions

ENCODINGS = {"": "Unicode or Western"} | {
    encoding: f"{label} ({encoding})"  # Messages call an encoding by its name.
    for encoding, label in {
        "cp1252": "Western",
        "cp850": "Western, DOS",
        "mac-roman": "Western, old Mac",
        "cp1250": "Central European",
        "iso8859-2": "Central European, ISO",
        "cp1251": "Cyrillic",
        "cp1253": "Greek",
        "cp1254": "Turkish",
        "cp1255": "Hebrew",
        "cp1256": "Arabic",
        "cp1257": "Baltic",
        "gb18030": "Simplified Chinese",
        "cp950": "Traditional Chinese",
        "cp932": "Japanese",
        "cp949": "Korean",
    }.items()
}
# No header can be this, because headers are trimmed. It differs from "", with which the user says that there is none.
NOT_FOUND = " "
# National editions of ICD share most of their codes, so several vocabularies may fit.
OFFERS = 5
# Every other choice depends on these, so changing one resets the rest.
_BASIC = ("holds", "sheet", "encoding", "header_line")
# The preview says what it used for these.
_PREVIEWED = (*_BASIC, "source_vocabulary", "machines", "coded_in")


class FileForm(forms.Form):
    file = forms.FileField(
        label="CSV, TSV, Excel or FHIR file",
        help_text=limits.SUMMARY,
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,.xlsx,.xlsm,.xls,.json"}),
        error_messages={"empty": "The file is empty."},
    )


class ReadingForm(forms.Form):
    """How to read an upload. It asks only what matters for this file, and starts from what the preview used."""

    def __init__(self, data: Any, upload: Upload) -> None:
        self.before, self.preview = wizard.options_of(upload), upload.preview or {}
        used = {name: self.preview[name] for name in _PREVIEWED if name in self.preview}
        keying = dict(self.preview.get("keying", {}))
        keying["key"] = keying.pop("columns", self.before.key)
        super().__init__(data, initial=vars(self.before) | used | keying, label_suffix="")
        self._ask_about_the_table()
        self._ask_about_the_vocabulary()
        self._ask_about_the_key()
        if self.preview.get("holds") == "codes" and upload.code_list and upload.code_list.visible_through:
            self._tick("whole", "This file is the whole list: mark the codes it lacks as vanished")
        if "report" in self.preview:
            self._ask_about_the_answers(upload.code_list.policy if upload.code_list else project_of(upload).policy)

    def _pick(self, name: str, label: str, choices: Any, **more: Any) -> None:
        self.fields[name] = forms.ChoiceField(label=label, choices=list(choices), required=False, **more)

    def _tick(self, name: str, label: str) -> None:
        self.fields[name] = forms.BooleanField(label=label, required=False)

    def _tick_several(self, name: str, label: str, choices: Any) -> None:
        widget = forms.CheckboxSelectMultiple
        self.fields[name] = forms.MultipleChoiceField(label=label, choices=choices, required=False, widget=widget)

    def _ask_about_the_table(self) -> None:
        preview = self.preview
        kinds = ((name, kind.label) for name, kind in wizard.KINDS.items())
        self._pick("holds", "What the file holds", kinds, widget=forms.RadioSelect)
        headers = [("", "None"), *((header, header[:60]) for header in preview.get("headers", ()))]
        for field, label in preview.get("choosable", ()):
            taken = preview["columns"].get(field, "" if self.before.columns.get(field) == "" else NOT_FOUND)
            self.initial[f"{field}_column"] = taken
            self._pick(f"{field}_column", label, [(NOT_FOUND, "Not found")] * (taken == NOT_FOUND) + headers)
        if len(offered := preview.get("source_vocabularies", ())) > 1:
            self._pick("source_vocabulary", "Source vocabulary", [("", "Choose one"), *((v, v) for v in offered)])
        if preview.get("sheets"):
            self._pick("sheet", "Sheet", ((name, name) for name in preview["sheets"]))
        else:
            self._pick("encoding", "Encoding", ENCODINGS.items())
        self.fields["header_line"] = forms.IntegerField(
            label="Header row (0 if none)", min_value=0, max_value=10_000, required=False
        )

    def _ask_about_the_vocabulary(self) -> None:
        choices = {
            vocabulary: f"Yes, these codes are {vocabulary}. It has {share:.0%} of them, such as {code}: {name[:100]}"
            for vocabulary, share, code, name in self.preview.get("offers", ())[:OFFERS]
        }
        if vocabulary := self.preview.get("coded_in"):
            choices.setdefault(vocabulary, f"Yes, these codes are {vocabulary}")
        if choices:
            choices[""] = "No, they are our own codes"
            self._pick("coded_in", "Coded in", choices.items(), widget=forms.RadioSelect)

    def _ask_about_the_key(self) -> None:
        preview = self.preview
        if preview.get("key_choices"):
            self._tick_several("key", "The code, together with", preview["key_choices"])
        if "keying" not in preview or not preview["may_change_key"]:
            return
        if preview["keying"]["columns"] or preview["has_split_codes"]:
            self.fields["separator"] = ExportCodesForm().fields["separator"]
        if preview["has_long_codes"]:
            self.fields["short_codes"] = ExportCodesForm().fields["short_codes"]
        if preview["holds"] == "codes" and (preview["has_split_codes"] or self.before.merge):
            self._tick("merge", "Make one code of rows that share a code, even if their names or units differ")

    def _ask_about_the_answers(self, policy: str) -> None:
        self._tick("suggestions", "The targets are only suggestions, for a person to review here")
        if policy != Policy.SINGLE:
            self._tick("skip_review", f"Take the file's answers as final, skipping “{Policy(policy).label}”")
        if self.preview["report"]["by_machines"] or self.before.hold_machines:
            self._tick("hold_machines", "Keep machines' rows out of ETL exports until a person approves them")
        if authors := self.preview["report"]["authors"]:
            choices = [(author, f"{author[:60] or 'No author'} ({count:,})") for author, count in authors]
            self._tick_several("machines", "Which authors are machines? Leveret never learns from their rows.", choices)
            self.initial["machines"] = [author for author, _ in authors if author in self.preview["machines"]]

    @cached_property
    def changed_data(self) -> list[str]:
        """The changed fields. A menu that was not sent was not on the page, so it does not count as emptied."""
        menus = {name for name, field in self.fields.items() if type(field) is forms.ChoiceField}
        return [name for name in super().changed_data if name in self.data or name not in menus]

    def pickers(self) -> list[forms.BoundField]:
        others = ("source_vocabulary", *_BASIC[1:])
        return [field for field in self if field.name.endswith("_column") or field.name in others]

    def ticks(self) -> list[forms.BoundField]:
        return [field for field in self if isinstance(field.field, forms.BooleanField)]

    def options(self) -> ImportOptions:
        """The chosen options. Columns are guessed again if the table changed, and the key if the columns did."""
        changed = {name: self.cleaned_data[name] for name in self.changed_data}
        if not changed.keys().isdisjoint(_BASIC):
            kept = {name: getattr(self.before, name) for name in (*_BASIC, "whole")}
            if "sheet" in changed:
                kept["header_line"] = None
            return ImportOptions(merge=False, **kept | {name: changed[name] for name in _BASIC if name in changed})
        if "machines" in changed:  # Only the most frequent authors are offered, and the others keep their guess.
            changed["machines"] += sorted(set(self.preview["machines"]) - set(self.initial["machines"]))
        moved = {name.removesuffix("_column"): changed.pop(name) for name in list(changed) if name.endswith("_column")}
        if moved:
            stay = {field: h for field, h in self.before.columns.items() if not h or h not in moved.values()}
            changed |= {"columns": stay | moved, "key": None, "machines": None}
        return replace(self.before, holds=self.preview["holds"], **changed)


def project_of(upload: Upload) -> Project:
    return upload.project or Project.default()


def new_list_form(upload: Upload, data: Any = None) -> NewListForm:
    """It starts from what was typed on an earlier preview, and otherwise from the file."""
    project, in_file = project_of(upload), (upload.preview or {}).get("source_vocabulary", "")
    name = " ".join(PurePath(upload.file_name).stem.split())
    # The form accepts its instance's id. The file's own must pass even if another list has it, as an ETL joins on it.
    suggested = project.new_list(name=name, source_vocabulary_id=vocabulary_ids.for_new_list(name, project, in_file))
    typed = {field: value for field, value in upload.draft.items() if field in NewListForm.Meta.fields}
    return NewListForm(data, instance=suggested, initial=None if data else typed)


def draft_of(upload: Upload, data: Any) -> dict[str, Any]:
    """What was typed or ticked that does not change how the file is read. Suggested values are left out."""
    draft = {"take": data.getlist("take"), "overwrite": "overwrite" in data}
    if upload.code_list is None and "name" in data:
        form = new_list_form(upload, data)
        draft |= {field: form[field].data for field in form.changed_data}
    return draft
