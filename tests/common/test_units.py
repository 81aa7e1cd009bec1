import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardknock_chaos.common.units import (
    counted,
    exact_duration,
    exact_size,
    parse_duration,
    parse_size,
    rough_duration,
)

seeded = settings(derandomize=True, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("250ms", 0.25),
        ("500 ms", 0.5),
        ("1.5s", 1.5),
        (".5S", 0.5),
        ("2 min", 120),
        ("1m30s", 90),
        (" 1h 2m 3s 4ms ", 3723.004),
        ("0", 0),
    ],
)
def test_durations_as_people_type_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "cause"),
    [("30", "has no unit"), ("1,5s", "comma")]
    + [(text, "not a duration") for text in ("", "1mm", "-1s", "1:30", "1m30", "30s1m", "1s1s", "infs", "s")],
)
def test_anything_else_is_refused_with_a_cause_and_a_fix(text, cause):
    with pytest.raises(ValueError, match=f"{cause}.*\n.+"):
        parse_duration(text)


@seeded
@given(st.integers(0, 10**12))
def test_exact_durations_read_back_to_the_microsecond(microseconds):
    assert round(parse_duration(exact_duration(microseconds / 1e6)) * 1e6) == microseconds


def test_exact_durations_use_the_largest_unit_that_fits():
    assert [exact_duration(s) for s in (0, 0.25, 10, 90, 120, 7200)] == [
        "0ms",
        "250ms",
        "10s",
        "90s",
        "2m",
        "2h",
    ]


def test_rough_durations_carry_into_the_next_unit():
    texts = [rough_duration(s) for s in (0.0124, 0.9996, 59.96, 125, 3599.7)]
    assert texts == ["12ms", "1.0s", "1m00s", "2m05s", "1h00m"]


def test_counted():
    assert [counted(1, "trial"), counted(0, "trial"), counted(2, "retry", "retries")] == [
        "1 trial",
        "0 trials",
        "2 retries",
    ]


@pytest.mark.parametrize(
    ("text", "size", "exact"),
    [("4KB", 4096, "4KB"), ("1.5 mb", 1572864, "1536KB"), ("2MiB", 2**21, "2MB"), ("500", 500, "500B")],
)
def test_a_size_is_read_and_written_back(text, size, exact):
    assert (parse_size(text), exact_size(size), parse_size(exact)) == (size, exact, size)


@pytest.mark.parametrize("text", ["", "KB", "-1KB", "1.5", "1,5MB", "4 kilos"])
def test_what_is_no_size_is_refused(text):
    with pytest.raises(ValueError, match="not a size"):
        parse_size(text)
