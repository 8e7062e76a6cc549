import pytest

from coletor.errors import UsageError
from coletor.extract.topic import Topic


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ("saude", "SAÚDE pública"),
        ("saúde", "sau\u0301de"),
        ("vacina, dengue", "As vacinas chegaram."),
        ("vacinas", "a vacina"),
        ("eleição municipal", "Eleições\n municipais"),
        ("eleições", "eleição"),
        ("barragem", "barragens"),
        ('"febre amarela"; zika', "febre-amarela"),
        ("covid-19", "Covid19"),
        ("policy", "policies"),
        ("C++", "usa C++."),
        ("疫苗", "接种疫苗了"),
    ],
)
def test_a_term_matches_whatever_its_case_accents_and_number(terms, text):
    assert Topic(terms).text_relevance(text) > 0


@pytest.mark.parametrize(
    ("terms", "text"),
    [
        ("rio", "diário"),
        ("SUS", "susto, su"),
        ("país", "pai"),
        ("febre amarela", "Teve febre. Amarela é a cor."),
        ("C++", "vitamina C"),
    ],
)
def test_a_term_matches_whole_words_only(terms, text):
    assert Topic(terms).text_relevance(text) == 0


def test_titles_and_repeats_weigh_more_than_a_passing_mention():
    score = Topic("dengue").text_relevance
    passing, once = score("dengue " + "nada " * 2000), score("dengue")
    assert 0 < passing < once < score("", title="dengue") < score("dengue " * 999) < 1


def test_a_url_is_judged_by_its_decoded_path_and_query():
    score = Topic("saúde pública").url_relevance
    assert score("http://a.test/sa%C3%BAde-p%C3%BAblica/1") > 0
    assert score("http://a.test/?q=sa%FAde+p%FAblica") > 0
    assert score("http://a.test/saude_publica.html") > 0
    assert score("http://saude-publica.test/esportes") == 0


def test_a_topic_without_terms_is_refused():
    with pytest.raises(UsageError, match="has no term"):
        Topic(" , -")
