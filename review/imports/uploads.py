"""Keeping an uploaded file until it is imported."""

from dataclasses import asdict
from datetime import timedelta

from django.core.files.uploadedfile import UploadedFile
from django.utils import timezone

from mapper.accounts.models import User
from mapper.codelists import limits
from mapper.codelists.models import CodeList, Project, Upload
from mapper.errors import UserError
from review.records.parsing import ImportOptions

KEPT_FOR = timedelta(days=7)
GONE = "The uploaded file is no longer here. Choose it again."


def store(
    *,
    file: UploadedFile,
    user: User,
    code_list: CodeList | None,
    options: ImportOptions,
    project: Project | None = None,
) -> Upload:
    """Without a list, the file is to become a new list of the project."""
    if (file.size or 0) > limits.MAX_BYTES:
        raise UserError(f"The file is larger than the limit of {limits.MAX_BYTES // 10**6} MB.")
    for old in Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR):
        discard(old)
    name = "".join(filter(str.isprintable, file.name or ""))[-200:] or "file"
    upload = Upload.objects.create(
        user=user, code_list=code_list, project=project, file_name=name, choices=asdict(options)
    )
    try:
        upload.path.parent.mkdir(exist_ok=True)
        with upload.path.open("wb") as out:
            out.writelines(file.chunks())
    except OSError:
        discard(upload)
        raise
    return upload


def discard(upload: Upload) -> None:
    upload.path.unlink(missing_ok=True)
    upload.problems_path.unlink(missing_ok=True)
    upload.delete()
