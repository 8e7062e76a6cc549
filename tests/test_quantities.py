import pytest

from coletor import quantities
from coletor.errors import UsageError


@pytest.mark.parametrize(
    ("text", "rate"),
    [("5MB/s", 5e6), ("500 kB/s", 5e5), ("1MiB/s", 2**20), ("40Mbit/s", 5e6), ("1000", 1000)],
)
def test_a_rate_is_read_in_bytes_a_second(text, rate):
    assert quantities.bytes_per_second("RATE", text) == rate


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5h", 5400), ("10 min", 600)])
def test_a_duration_is_read_in_seconds(text, seconds):
    assert quantities.duration_seconds("max_time", text) == seconds


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (quantities.bytes_per_second, "5Mb/s"),
        (quantities.duration_seconds, "-1"),
        (quantities.number, "nan"),
        (quantities.number, "0,5"),
        (quantities.whole_number, "1.000"),
    ],
)
def test_an_ambiguous_or_impossible_value_is_refused_by_name(read, text):
    with pytest.raises(UsageError, match=f'NAME must be .*, not "{text}"'):
        read("NAME", text)
