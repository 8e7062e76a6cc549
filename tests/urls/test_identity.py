import pytest

from coletor.urls.identity import ALIASES, DEFAULT_ALIASES, RULES_VERSION, fingerprint, url_key
from coletor.urls.normalize import normalize

TOKEN = "0123456789abcdef" * 2


def key(text, aliases=DEFAULT_ALIASES):
    return url_key(normalize(text), aliases)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("HTTP://WWW.A.test.:80/x/../Y/index.html#z", "http://a.test/Y/"),
        ("http://a.test/%7eana/%c3%a7%2f%28|", "http://a.test/~ana/%C3%A7%2F(%7C"),
        ("http://a.test/?b=2&a=9&&a=1&c=x%20y", "http://a.test/?a=9&a=1&b=2&c=x+y"),
        ("http://a.test/?utm_source=x&fbclid=y", "http://a.test/"),
        (f"http://a.test/p;jsessionid=A.1?PHPSESSID=b&sid={TOKEN}&id=1", "http://a.test/p?id=1"),
        (f"http://a.test/(S({TOKEN[:24]}))/p.aspx", "http://a.test/p.aspx"),
        ("http://a.test/100%", "http://a.test/100%25"),
    ],
)
def test_spellings_of_one_page_share_a_key(written, expected):
    assert key(written) == expected


def test_different_pages_keep_different_keys():
    targets = "a A a/ a%2F a/index.php a/myindex.html ?a ?a= ?a=1&a=2 ?a=2&a=1 ?a=1%26a=2 ?a=+"
    targets += " ?a=%2B ?sid=1 ?sid=2 ?session_id=3 ?ref=x ?source=y ?utm=23S ?utm_source=x;id=1"
    urls = [f"http://a.test/{target}" for target in ["", *targets.split()]]
    urls += ["https://a.test/", "http://a.test:81/", "http://www2.a.test/", "http://u@a.test/"]
    assert len({key(url) for url in urls}) == len(urls)


def test_each_alias_folds_only_on_request():
    url = "http://www.a.test/x/index.htm"
    assert key(url, frozenset()) == url
    assert key(url, frozenset({"www"})) == "http://a.test/x/index.htm"
    assert key(url, frozenset({"index"})) == "http://www.a.test/x/"
    assert key(url, ALIASES) == key("http://a.test/x/", ALIASES) == "http://a.test/x"


def test_fingerprints_are_those_of_stored_crawls():
    url = "https://www.jornal.test/a/index.html?b=2&a=1"
    assert (1, {"www", "index"}) == (RULES_VERSION, DEFAULT_ALIASES)
    assert (
        fingerprint(url, DEFAULT_ALIASES)
        == fingerprint(url, DEFAULT_ALIASES, "get")
        == -1561792594879448549
    )
    assert fingerprint(url, frozenset()) == -4690317601465543751
    assert fingerprint(url, DEFAULT_ALIASES, "POST") == 1950926949220736745
    assert fingerprint(url, DEFAULT_ALIASES, "POST", b"q=1") == -5534689167978675693
