from datetime import date
from urllib.parse import quote

import pytest

from coletor.urls.traps import trap_in

YEAR = date.today().year
CALENDARS = [
    "/calendar/{y}/{m}",
    "/agenda/{y}/{m}/",
    "/eventos/{y}-{m:02}",
    "/noticias/{y}/{m:02}/15/",
    "/calendario/{y}",
    "/calendario/janeiro-{y}",
    "/x?ano={y}&mes={m}",
    "/x?month={m}&year={y}",
    "/x?date={y}-{m:02}-01",
    "/x?data=15%2F{m:02}%2F{y}",
    "/x?dia={y}{m:02}15",
    "/agenda?dia={y}-01-01",
    "/cal?y={y}&m={m}",
]


def trap(target):
    return trap_in(f"https://a.test:2099{target}")


@pytest.mark.parametrize(
    ("target", "reason"),
    [
        ("/" + "a" * 5000, "url_too_long"),
        ("".join(f"/p{n}" for n in range(25)), "path_too_deep"),
        ("/a/b" * 4, "repeating_segments"),
        ("/?" + "&".join(f"p{n}=1" for n in range(101)), "too_many_parameters"),
        ("/?" + "&x=1" * 4, "repeating_parameters"),
        ("/?a=1&amp;amp;amp;amp;b=2", "nested_parameters"),
        ("/session/" + "0a" * 16 + "/inicio", "session_id"),
        ("/calendar/9999/12", "endless_calendar"),
        ("/agenda/1200/05", "endless_calendar"),
        ("/x?year=2999&month=1", "endless_calendar"),
    ],
)
def test_a_trap_is_refused_with_its_reason(target, reason):
    assert trap(target) == reason


def test_a_login_link_that_wraps_the_last_one_is_soon_refused():
    target, reasons = "/inicio", []
    for _ in range(6):
        target = "/entrar?volta=" + quote(target, safe="")
        reasons.append(trap(target))
    assert reasons[:3] == [None] * 3
    assert reasons[-1] == "nested_parameters"


@pytest.mark.parametrize("pattern", CALENDARS)
def test_a_calendar_ends_in_both_directions_and_keeps_the_years_between(pattern):
    def ends_in(year):
        return any(trap(pattern.format(y=year, m=month)) for month in range(1, 13))

    assert not any(map(ends_in, range(1900, YEAR + 11, 7)))
    assert not ends_in(YEAR + 10)
    assert ends_in(YEAR + 11)
    assert ends_in(1899) or ends_in(1499)


@pytest.mark.parametrize(
    "target",
    [
        "/legin/fed/lei/1824-1899/lei-3353-13-maio-1888-533138-norma-pl.html",
        "/acervo/1875/01/04/",
        "/leis?ano=1850&mes=9",
        "/lei/8666/1993",
        "/produto/3456/05",
        "/noticia/2045",
        "/noticia/12/2045",
        "/eventos/3456/12",
        "/agenda-2030/metas-2050",
        "/Detalhe.jsp?id=20451201",
        "/busca?inicio=0001-01-01&fim=9999-12-31&ano=0000",
        "/events/1403/05/12",
        "/files/000/000/000/000/017/a.pdf",
        "/noticias/noticias/2024/noticias",
        "/busca?q=o+que?????&uf=&uf=&uf=&uf=&uf=",
        "/busca?" + "&".join(f"cidade={n}" for n in range(60)),
        "/sessao/" + "0a" * 16,
    ],
)
def test_real_pages_are_not_traps(target):
    assert trap(target) is None
