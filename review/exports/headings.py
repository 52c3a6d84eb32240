"""What an exported file says about its list as a whole."""

from django.utils import timezone

from mapper.codelists.models import CodeList
from mapper.errors import UserError
from review.imports import staging
from review.records.snapshot import BUSY, live_release
from review.records.types import Heading


def heading_of(code_list: CodeList, release_name: str = "") -> Heading:
    release = live_release()
    code_list.refresh_from_db()
    if code_list.is_half_written:
        staging.recover(code_list)
    if code_list.is_half_written:
        raise UserError(BUSY)
    return Heading(
        code_list.name,
        code_list.source_vocabulary_id,
        tuple(code_list.extra_columns),
        code_list.keying,
        release.label,
        release.has_omop_ids,
        timezone.localdate(),
        release_name,
    )
