from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coletor.extract.dates import date_in_url, days_of, parse_date


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-05-01", "2024-05-01"),
        ("20240501", "2024-05-01"),
        ("2024-05-01T14:30:15.123Z", "2024-05-01T14:30:15+00:00"),
        ("2024-05-01 14:30:15 -0300", "2024-05-01T14:30:15-03:00"),
        ("2024-05-01T14:30-03:00", "2024-05-01T14:30:00-03:00"),
        ("Wed, 01 May 2024 14:30:00 GMT", "2024-05-01T14:30:00+00:00"),
        ("Qua, 01 Mai 24 14:30:00 BRT", "2024-05-01T14:30:00-03:00"),
        ("terça-feira, 1º de MARÇO de 2022, às 9h05", "2022-03-01T09:05:00"),
        ("3.fev.2024 às 23h15", "2024-02-03T23:15:00"),
        ("03/02/2024 - 10h30", "2024-02-03T10:30:00"),
        ("03/02/24 10:30 - 04/02/24 11:00", "2024-02-03T10:30:00"),
        ("03/02/2024 10:30 - 11:00", "2024-02-03T10:30:00"),
        ("Nov. 3rd, 2019 at 12:05 a.m. EST", "2019-11-03T00:05:00-05:00"),
        ("31/02/2024", None),
        ("0001-01-01T00:00:00Z", None),
        ("1969-12-31T21:00:00-03:00", None),
        ("maio de 2024", None),
        ("12 de maio 10:30", None),
        ("há 2 horas", None),
    ],
)
def test_a_date_is_read_as_precisely_as_it_is_written(text, expected):
    assert parse_date(text, day_first=True) == expected


def test_an_ambiguous_date_is_not_guessed():
    assert parse_date("03/02/2024") is None
    assert parse_date("13/02/2024") == parse_date("02/13/2024") == "2024-02-13"


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/saude/noticia/2024/05/01/vacina.ghtml", "2024-05-01"),
        ("/2024-05-01/vacina", "2024-05-01"),
        ("/2024-05-01-vacina.html", "2024-05-01"),
        ("/20240501/vacina", "2024-05-01"),
        ("/2024/may/01/vacina", "2024-05-01"),
        ("/25-05-2024/vacina", "2024-05-25"),
        ("/2024/05/10-dicas-de-saude", "2024-05"),
        ("/noticia/20240501", None),
        ("/Detalhe.jsp?id=20240501", None),
        ("/copa-2014/jogos", None),
        ("/2024/13/40/x", None),
    ],
)
def test_a_url_gives_only_the_date_that_its_folders_name(path, expected):
    assert date_in_url("https://jornal.test" + path) == expected


def test_a_month_spans_all_its_days():
    assert days_of("2024-02") == (date(2024, 2, 1), date(2024, 2, 29))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(["2024", "05", "99", "٣", *"/-:T+ ", "mai", "pm"])).map("".join))
def test_any_text_gives_a_real_date_or_none(text):
    for found in (parse_date(text, day_first=True), date_in_url("http://a.test/" + text)):
        assert found is None or days_of(found)[0].year >= 1800
