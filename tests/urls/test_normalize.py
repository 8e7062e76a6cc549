import pytest
from ada_url import URL
from hypothesis import given, settings
from hypothesis import strategies as st

from coletor.urls.identity import ALIASES, DEFAULT_ALIASES, fingerprint, url_key
from coletor.urls.normalize import (
    host_of,
    name_of,
    normalize,
    origin_of,
    resolver,
    site_of,
    without_password,
)
from coletor.urls.scope import scope_keys, seed_roots
from coletor.urls.traps import trap_in

BASE = "https://ana@jornal.test:8443/a/b?c"
STARTS = ["http://", "https://a.test/", "http://www.a.test", "HTTP://", "//", "/", "", "x:"]
PIECES = [
    *"/.?#&=;:@%[]\\ '\"^|{~+\t\n\0aZ09çß\ud800",
    *["..", "%2e", "%2F", "%41", "%25", "%c3", "www.", "xn--", ":80", "0x7f", "[::1]", "2099"],
    *["/index.html", ";jsessionid=1", "utm_source=x", "/(S(" + "a" * 24 + "))", "/agenda/"],
]
urls = st.builds(
    lambda start, pieces: start + "".join(pieces),
    st.sampled_from(STARTS),
    st.lists(st.sampled_from(PIECES), max_size=10),
)
seeded = settings(derandomize=True, max_examples=500, deadline=None, database=None)


@pytest.mark.parametrize(
    ("text", "base", "expected"),
    [
        (" HTTP://Jornal.TEST:80/a/../B#x ", None, "http://jornal.test/B"),
        ("https://ação.test/é", None, "https://xn--ao-siap.test/%C3%A9"),
        ("http://0x7f.1/", None, "http://127.0.0.1/"),
        ("../c?d", "http://a.test/a/b/", "http://a.test/a/c?d"),
        ("mailto:a@b.test", None, "mailto:a@b.test"),
        ("http://a.test/\ud800\0x", None, "http://a.test/%EF%BF%BD%00x"),
        ("http://a.test:99999/", None, None),
        ("/relative", None, None),
    ],
)
def test_urls_are_parsed_as_a_browser_does(text, base, expected):
    assert normalize(text, base) == expected


@seeded
@given(urls | st.text())
def test_any_text_gives_a_stable_url_and_key_or_none(text):
    url = normalize(text, BASE)
    if url is None:
        return
    assert normalize(url) == url
    for aliases in (frozenset(), DEFAULT_ALIASES, ALIASES):
        key = url_key(url, aliases)
        assert url_key(key, aliases) == key
        assert -(2**63) <= fingerprint(url, aliases) < 2**63
    assert isinstance(trap_in(url), str | None)
    for scope in ("site", "host", "prefix"):
        assert set(scope_keys(url, scope)) & set(seed_roots(url, scope))


@seeded
@given(urls.filter(lambda text: "\ud800" not in text))
def test_the_fast_paths_agree_with_the_full_parser(text):
    def parsed(base):
        try:
            return URL(text, base).href.partition("#")[0]
        except ValueError:
            return None

    assert normalize(text) == parsed(None)
    assert resolver(BASE)(text) == parsed(BASE)


@pytest.mark.parametrize(
    ("url", "host", "name", "site"),
    [
        ("https://www.g1.com.br./x", "g1.com.br", "www.g1.com.br.", "g1.com.br"),
        ("http://u:p@a.b.uol.com.br:81/", "a.b.uol.com.br:81", "a.b.uol.com.br", "uol.com.br"),
        ("http://a.b.jornal.test:443/", "a.b.jornal.test", "a.b.jornal.test", "jornal.test"),
        ("https://ana.github.io/", "ana.github.io", "ana.github.io", "ana.github.io"),
        ("https://www.sp.gov.br/", "sp.gov.br", "www.sp.gov.br", "sp.gov.br"),
        ("https://www.gov.br/", "gov.br", "www.gov.br", "gov.br"),
        ("http://127.0.0.1:8000/a@b", "127.0.0.1:8000", "127.0.0.1", "127.0.0.1:8000"),
        ("http://[::1]:8000/", "[::1]:8000", "::1", "[::1]:8000"),
        ("http://localhost:81/", "localhost:81", "localhost", "localhost:81"),
        ("mailto:a@b.test", "", "", ""),
    ],
)
def test_the_parts_of_a_url(url, host, name, site):
    assert (host_of(url), name_of(url), site_of(url)) == (host, name, site)


def test_an_origin_keeps_the_exact_name_and_drops_the_user():
    assert origin_of("https://u:p@www.a.test:8443/x?y") == "https://www.a.test:8443"


@pytest.mark.parametrize(
    "template",
    [
        "redis://:{}@cache.test:6379/0",
        "https://ana:{}@a.test/x",
        "htp://ana:{}@a b/",
        "cannot reach rediss://ana:{}@a.test:1, giving up",
        "https://ana@mail.test:{}@a.test/",
    ],
)
@pytest.mark.parametrize("password", ["s3cret", "s@c/r#t", "12345", "a:b", "two words"])
def test_passwords_are_hidden_in_any_text(template, password):
    assert without_password(template.format(password)) == template.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "ana:s3cret@a.test",
        "unix:///r.sock?password=s3cret",
        "redis://:1/s3cret@a",
        '{"senha": "s3cret',
    ],
)
def test_passwords_are_hidden_in_other_spellings(text):
    assert "s3cret" not in without_password(text)


@pytest.mark.parametrize(
    "url", ["http://a.test:8000/@ana", "http://[::1]:80/?to=a:b@c", "https://a.test/x:y@2x.png"]
)
def test_a_url_without_a_password_is_unchanged(url):
    assert without_password(url) == url
