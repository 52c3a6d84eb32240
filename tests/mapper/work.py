"""A little reviewed work on the sample list.

`python -m tests.mapper.work` saves it as tests/mapper/releases/VERSION.zip, a backup that every later release
has to migrate and read. Run it once for each release.
"""

import os
from pathlib import Path

RELEASES = Path(__file__).with_name("releases")


def do_some_work(code_list):
    from mapper.accounts.models import User
    from mapper.codelists.models import Membership, Role
    from mapper.vocabulary.sample import key
    from review.decisions import services
    from review.decisions.answers import Answer
    from review.decisions.selectors import states_of
    from review.decisions.targets import targets_for
    from review.models import Status

    user = User.objects.create_user("reviewer1")
    Membership.objects.create(code_list=code_list, user=user, role=Role.REVIEWER)
    approved, flagged, unmatched, undone = states_of(code_list).order_by("pk")[:4]
    asthma = targets_for([(key("Asthma"), "MAPS_TO")])
    for state, answer in (
        (approved, Answer(Status.APPROVED, asthma, "WIDER", "Größe µg/L")),
        (flagged, Answer(Status.FLAGGED, comment="Ask the laboratory")),
        (unmatched, Answer(Status.NO_MATCH)),
        (undone, Answer(Status.NOT_CLINICAL)),
    ):
        services.decide(state=state, user=user, answer=answer, version=0)
    services.undo(state=undone, user=user)
    services.comment_add(state=flagged, user=user, text="Asked")


def main():
    import django

    from tests import environment  # noqa: F401  (gives this process a LEVERET_HOME of its own)

    os.environ.update(DJANGO_SETTINGS_MODULE="mapper.settings", DATABASE_URL="")
    django.setup()
    from mapper import __version__, backups, schema
    from mapper.vocabulary.sample import load_sample
    from review.imports.staging import load_sample_list

    schema.bring_up_to_date()
    load_sample()
    do_some_work(load_sample_list())
    out = RELEASES / f"{__version__}.zip"
    out.unlink(missing_ok=True)
    backups.backup(out, with_files=False)


if __name__ == "__main__":
    main()
