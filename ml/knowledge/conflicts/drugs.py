"""Checks in the Drug domain. Each returns a sentence for the reviewer, or an empty string."""

from ml.knowledge import drugs, phrases
from ml.knowledge.conflicts.wording import listed
from ml.types import Entry, Term


def strength(term: Term, entry: Entry) -> str:
    if entry.domain != "Drug":
        return ""
    ours, theirs = drugs.strengths(term.name), drugs.strengths(entry.name)
    # A name may give a pack's weight or only one ingredient's strength, so only the side with fewer must be matched.
    fewer, more = sorted((theirs, ours), key=len)
    if any(any(map(one.comparable, more)) and not any(map(one.equals, more)) for one in fewer):
        ours_text, theirs_text = (", ".join(dict.fromkeys(one.text for one in side)) for side in (ours, theirs))
        return f"The code's strength is {ours_text}, and the concept's is {theirs_text}."
    return ""


def form(term: Term, entry: Entry) -> str:
    if entry.domain != "Drug":
        return ""
    ours, theirs = map(phrases.of_file("drug_forms.tsv").by_group, (term.name, entry.name))
    for group in ("route", "form", "release"):
        if group in ours and group in theirs and not ours[group] & theirs[group]:
            return f"The code's {group} is {listed(ours[group])}, and the concept's is {listed(theirs[group])}."
    return ""
