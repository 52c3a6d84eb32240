"""Running totals per list, so that progress costs the same at any size.

Every writer of a list's states holds its ledger, which puts them in one order and keeps the totals exact.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import Count

from mapper.codelists.models import CodeList
from review.models.decisions import DONE, CodeState, Ledger, Status

BAND_BITS = 4


def band_of(frequency: int) -> int:
    """The lowest frequency in the band of this one. There are eight bands to a doubling."""
    shift = max(frequency.bit_length() - BAND_BITS, 0)
    return frequency >> shift << shift


def band_end(band: int) -> int:
    """The highest frequency in the band."""
    return band + (1 << max(band.bit_length() - BAND_BITS, 0)) - 1


@contextmanager
def locked(code_list_id: int) -> Iterator[Ledger]:
    """A transaction in which nobody else changes the list's states."""
    with transaction.atomic():
        yield Ledger.objects.select_for_update().get_or_create(code_list_id=code_list_id)[0]


def current(code_list: CodeList) -> Ledger:
    """The totals, counted afresh only after an upload."""
    ledger = Ledger.objects.filter(code_list=code_list, counted_through__gte=code_list.visible_through).first()
    return ledger or recount(code_list)


def recount(code_list: CodeList) -> Ledger:
    with locked(code_list.pk) as ledger:
        through = CodeList.objects.values_list("visible_through", flat=True).get(pk=code_list.pk)
        states = CodeState.objects.filter(code_list=code_list, code_id__lte=through)
        ledger.bands, ledger.counted_through = {}, through
        for status, frequency, codes in states.values_list("shown", "frequency").annotate(Count("pk")):
            _add_codes(ledger, status, frequency, codes)
        ledger.save()
    return ledger


def shown_status(state: CodeState) -> str:
    """`CodeState.shown` for a state that has changed in memory."""
    hidden = state.check_sample and state.status == Status.AUTO_ACCEPTED
    return Status.NOT_REVIEWED.value if hidden else str(state.status)


def enter(ledger: Ledger, state: CodeState, sign: int) -> None:
    """Add a state to the totals, or with -1 take it out before it changes."""
    status = shown_status(state)
    if ledger.counted_through is not None and state.pk <= ledger.counted_through:
        _add_codes(ledger, status, state.frequency, sign)
    if state.settled and status in DONE:
        count(ledger, "settled", status, sign)


def count(ledger: Ledger, subject: str, label: str, by: int) -> None:
    counts = ledger.counts.setdefault(subject, {})
    counts[label] = counts.get(label, 0) + by
    if not counts[label]:
        del counts[label]


def _add_codes(ledger: Ledger, status: str, frequency: int, codes: int) -> None:
    bands, band = ledger.bands.setdefault(status, {}), str(band_of(frequency))
    had_codes, had_records = bands.pop(band, (0, 0))
    if had_codes + codes:
        bands[band] = [had_codes + codes, had_records + codes * frequency]
