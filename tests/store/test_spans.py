from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from zonewarden.store.spans import span_of, spans_at

SECONDS = st.integers(0, 40) | st.integers(0, 253_402_300_799)


@settings(derandomize=True, max_examples=500)
@given(st.lists(SECONDS, min_size=3, max_size=3))
def test_an_interval_is_found_from_every_instant_inside_it(seconds):
    start, instant, end = (datetime.fromtimestamp(second, UTC) for second in sorted(seconds))
    assert span_of(start, end) in spans_at(instant)
    assert span_of(start, None) in spans_at(instant)


def test_a_short_interval_is_not_found_from_far_away():
    start, end = datetime(2026, 3, 1, tzinfo=UTC), datetime(2026, 3, 2, tzinfo=UTC)
    assert span_of(start, end) not in spans_at(datetime(2026, 9, 1, tzinfo=UTC))
