import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coletor.extract.robots import MAX_ROBOTS_BYTES, RobotsRules, agent_token, robots_text

AGENT = "coletor/0.1 (+https://a.test/bot)"


def rules(body):
    return RobotsRules(robots_text(body if isinstance(body, bytes) else body.encode()), AGENT)


def allows(body, path):
    return rules(body).allows(f"http://a.test{path}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_rules_hold_however_the_file_was_saved(encoding, end):
    lines = ["User-agent: * # ação\x85Allow: /privado", "Disallow: /privado", "Disallow: /seção"]
    body = end.join(lines).encode(encoding)
    assert not allows(body, "/privado/x")
    assert not allows(body, "/se%C3%A7%C3%A3o")
    assert allows(body, "/publico")


@pytest.mark.parametrize(
    ("name", "ours"),
    [
        ("COLETOR", True),
        ("coletor/2.0", True),
        ("col", False),
        ("coletor-x", False),
        ("bot", False),
    ],
)
def test_a_group_is_chosen_by_the_whole_product_token(name, ours):
    body = f"User-agent: *\nDisallow: /a\nUser-agent: {name}\nDisallow: /b"
    assert (allows(body, "/a"), allows(body, "/b")) == (ours, not ours)


def test_our_groups_are_merged_and_the_longest_rule_wins():
    body = "User-agent: coletor\nDisallow: /a\nUser-agent: x\nUser-agent: coletor\nAllow: /a/*.pdf$"
    assert allows(body, "/a/b.pdf")
    assert not allows(body, "/a/b.pdf?x")


def test_an_empty_group_of_ours_allows_everything():
    assert allows("User-agent: coletor\nDisallow:\n\nUser-agent: *\nDisallow: /", "/x")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [("2", 2), ("0.5", 0.5), ("1,5", 1.5), ("soon", 0), ("-1", 0), ("nan", 0), ("1e999", 0)],
)
def test_crawl_delay_is_a_number_or_nothing(value, seconds):
    assert rules(f"User-agent: *\nCrawl-delay: {value}").crawl_delay_seconds == seconds


def test_another_crawlers_delay_is_not_ours():
    body = "User-agent: *\nCrawl-delay: 1\nUser-agent: x\nCrawl-delay: 60\nDisallow: /x"
    assert rules(body).crawl_delay_seconds == 1


def test_sitemaps_are_kept_as_written():
    body = "Sitemap: /Mapa.xml\nUser-agent: x\nsitemap:https://b.test/ç.xml"
    assert rules(body).sitemaps == ["/Mapa.xml", "https://b.test/ç.xml"]


def test_a_rule_cut_by_the_size_limit_is_dropped_whole():
    start, cut = "User-agent: *\nDisallow: /a\n", "\nDisallow: /"
    body = start.ljust(MAX_ROBOTS_BYTES - len(cut), "#") + cut + "b"
    assert (allows(body, "/a"), allows(body, "/c")) == (False, True)


def test_the_token_is_found_in_a_browser_like_agent():
    assert agent_token("Mozilla/5.0 (compatible; MeuBot/1.0)") == "meubot"


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.binary(), st.text())
def test_no_noise_raises_or_unlocks_a_forbidden_page(noise, url):
    found = rules(b"User-agent: *\nDisallow: /x\nDisallow: " + noise + b"\nCrawl-delay: " + noise)
    assert not found.allows("http://a.test/x")
    assert found.allows(url) in (True, False)
