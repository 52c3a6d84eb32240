import pytest

from tests.review.formats.helpers import GLUCOSE, NON_STANDARD, UNIT, VALUE, A, B, bring, the_list


@pytest.fixture
def mixed(vocabulary):
    """A list with a code in each state that a file can bring."""
    bring(
        "source_code,source_name,frequency,mapping_status,target_concept_id,target_role,equivalence,author,comment\n"
        f"007,Two events,90,approved,{A},MAPS_TO,NARROWER,reviewer1,\n"
        f"007,Two events,90,approved,{B},MAPS_TO,NARROWER,reviewer1,\n"
        f"TEMP,With roles,80,approved,{GLUCOSE.id},MAPS_TO,EQUAL,reviewer1,Checked\n"
        f"TEMP,With roles,80,approved,{UNIT},MAPS_TO_UNIT,EQUAL,reviewer1,Checked\n"
        f"TEMP,With roles,80,approved,{VALUE},MAPS_TO_VALUE,EQUAL,reviewer1,Checked\n"
        f'-1,"{"Long " * 59}name",70,approved,{A},,,reviewer1,\n'
        f'+,"=1+1",60,approved,{A},,WIDER,reviewer1,@home\n'
        f'"a b/ü#\\","Say ""hi"", then\n\tgo # 血糖",55,approved,{B},,INEXACT,etl,\n'
        "NONE,Nothing fits,50,no_match,0,,UNMATCHED,reviewer1,\n"
        "JUNK,Not a test,40,not_clinical,,,,reviewer1,\n"
        f"FLAG,Doubtful,30,flagged,{A},,,reviewer1,Ask the lab\n"
        f"OLD,Not standard,20,approved,{NON_STANDARD},,,reviewer1,\n"
        f"OPEN,Undecided,10,unchecked,{B},,,,\n"
    )
    return the_list()
