"""The forms of a project's Import page."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

from django import forms
from django.conf import settings

from mapper.codelists.models import Policy, Project, Upload
from review.imports import archives, wizard
from review.imports.forms import ENCODINGS
from review.records.parsing import ImportOptions


class SeveralFiles(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class FilesForm(forms.Form):
    # Django takes declared fields off the class, so this does not hide the form's own `files`.
    files = FilesField(  # type: ignore[assignment]
        label="Files or zips",
        allow_empty_file=True,  # The preview names it, and the others go ahead.
        help_text=f"{archives.SUMMARY} Zip the files if there are more than {settings.DATA_UPLOAD_MAX_NUMBER_FILES}.",
        widget=SeveralFiles({"accept": ",".join((*archives.TABLE_SUFFIXES, ".zip"))}),
        error_messages={"required": "Choose some files or a folder."},
    )
    # Django drops the folders from an uploaded file's name, so the page's script sends them here, as a JSON list.
    paths = forms.CharField(required=False, widget=forms.HiddenInput)

    def clean_paths(self) -> list[str]:
        with suppress(ValueError, RecursionError):
            paths = json.loads(self.cleaned_data["paths"])
            if isinstance(paths, list) and len(paths) == len(self.cleaned_data.get("files", ())):
                return list(map(str, paths))
        return []


class BundleForm(forms.Form):
    """The choices that hold for every file, and that change what the preview shows."""

    suggestions = forms.BooleanField(label="The targets are only suggestions, for a person to review", required=False)
    hold_machines = forms.BooleanField(
        label="Keep machines' rows out of ETL exports until a person approves them", required=False
    )
    skip_review = forms.BooleanField(
        label="Take the files' answers as final, skipping a second or blind review", required=False
    )
    encoding = forms.ChoiceField(label="Encoding of every file", choices=ENCODINGS.items(), required=False)

    def __init__(self, data: Any, upload: Upload, project: Project) -> None:
        self.before = wizard.options_of(upload)
        super().__init__(data, initial=vars(self.before), label_suffix="")
        if project.policy == Policy.SINGLE and not project.lists.exclude(policy=Policy.SINGLE).exists():
            del self.fields["skip_review"]

    def options(self) -> ImportOptions:
        return replace(self.before, **self.cleaned_data)
