"""Uploading a list that has archived codes."""

from review.decisions import bulk_actions
from review.decisions.selectors import states_of
from review.models import Status


def test_an_upload_leaves_a_code_archived_and_its_new_name_reopens_it_later(lab, upload, approve, state, site_admin):
    def move(action):
        lab.refresh_from_db()
        bulk_actions.start(lab, states_of(lab), site_admin, bulk_actions.BulkAction(move=action))

    upload("code,name\nA1,Asthma\nA2,Wheezing\n")
    approve("A1")
    approve("A2")
    move("archive")
    upload("code,name\nA1,Asthma\nA2,Broken wrist\n")
    assert [state(code).status for code in ("A1", "A2")] == [Status.ARCHIVED, Status.ARCHIVED]
    move("bring_back")
    assert [state(code).status for code in ("A1", "A2")] == [Status.APPROVED, Status.REOPENED]
