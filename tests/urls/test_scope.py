import pytest

from coletor.urls.scope import scope_keys, seed_roots


def in_scope(seed, link, scope):
    return bool(set(seed_roots(seed, scope)) & set(scope_keys(link, scope)))


@pytest.mark.parametrize(
    "path", ["/diario", "/diario/", "/diario/index.html", "/diario/a.jsp?b=/c"]
)
def test_a_prefix_is_the_folder_that_the_seed_names(path):
    seed = f"https://www.p.test{path}"
    for link in ("/diario", "/diario/", "/diario/2024/a.pdf", "/%64iario?p=2"):
        assert in_scope(seed, f"http://p.test{link}", "prefix")
    for link in ("p.test/", "p.test/diario-antigo/", "p.test/x/diario/", "m.p.test/diario/"):
        assert not in_scope(seed, f"https://{link}", "prefix")


def test_a_dot_does_not_make_a_folder_a_file():
    assert not in_scope("https://p.test/lei-8.666", "https://p.test/outra", "prefix")


def test_a_site_covers_its_subdomains_and_a_host_does_not():
    seed = "https://www.jornal.com.br/a"
    assert in_scope(seed, "http://esporte.jornal.com.br/", "site")
    assert not in_scope(seed, "https://outro.com.br/", "site")
    assert in_scope(seed, "http://jornal.com.br/", "host")
    assert not in_scope(seed, "https://esporte.jornal.com.br/", "host")


def test_any_needs_no_key_but_its_seeds_serve_a_narrower_scope_later():
    assert scope_keys("https://a.test/", "any") == ()
    assert set(scope_keys("https://a.test/x", "host")) < set(seed_roots("https://a.test/", "any"))
