"""The sample web. Its town, and all that happens there, are made up."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

from coletor.demo.documents import article_html, pdf_bytes

FORBIDDEN_PREFIX = "/restrito/"
SITE_NAMES = ("jornal", "prefeitura", "biblioteca")

HEADLINES = {
    "feira": "Feira de São João volta à praça da Matriz",
    "ponte": "Ponte do Ribeirão será reaberta em março",
    "vacinacao": "Vacinação contra a gripe começa na segunda",
    "cafe": "Safra de café cresce na região",
    "onibus": "Linha de ônibus ganha horário noturno",
}
# The day of May 2024 and the lead of each story.
STORIES = {
    "feira": (2, "As barracas de milho e as quadrilhas voltam ao centro depois de dois anos."),
    "ponte": (6, "A obra trocou as vigas de madeira e alargou a passagem de pedestres."),
    "vacinacao": (9, "Os três postos de saúde terão vacina para idosos, gestantes e crianças."),
    "cafe": (14, "A cooperativa espera colher um quinto a mais do que no ano passado."),
    "onibus": (20, "A última viagem para os bairros altos passa a sair à meia-noite."),
}
NOTICES = {
    "merenda": "Licitação: merenda escolar",
    "iluminacao": "Licitação: iluminação pública",
    "concurso": "Concurso público para professores",
}
SHELVES = {"cordel": "Coleção de cordel", "mapas": "Mapas e cartas náuticas"}


@dataclass(frozen=True)
class Resource:
    body: bytes = b""
    content_type: str = "text/html; charset=utf-8"
    status: int = 200
    location: str | None = None


@dataclass(frozen=True)
class Site:
    resources: Mapping[str, Resource]
    crawl_delay_seconds: float = 0

    def answer(self, path: str) -> Resource:
        if path == "/robots.txt":
            delay = self.crawl_delay_seconds
            rules = f"User-agent: *\nDisallow: {FORBIDDEN_PREFIX}\n"
            rules += f"Crawl-delay: {delay:g}\n" if delay else ""
            return Resource(rules.encode(), "text/plain")
        return self.resources.get(path.partition("?")[0], Resource(status=404))


def sample_web(origins: Mapping[str, str]) -> dict[str, Site]:
    """The sites by name, given the origin at which each is served."""
    return {
        "jornal": _newspaper(origins),
        "prefeitura": _town_hall(origins),
        "biblioteca": _library(),
    }


def _newspaper(origins: Mapping[str, str]) -> Site:
    """Has a redirect, a dead link, and links that differ only by a tracking parameter."""
    stories = {
        f"/noticias/{slug}": _story(title, *STORIES[slug]) for slug, title in HEADLINES.items()
    }
    subscribers = f"{FORBIDDEN_PREFIX}assinantes"
    front = _page(
        "Gazeta de Vila Serena", *stories, "/capa", "/2019", subscribers, origins["prefeitura"]
    )
    moved = Resource(status=301, location="/")
    return Site({"/": front, "/capa": moved, subscribers: _page("Assinantes"), **stories})


def _town_hall(origins: Mapping[str, str]) -> Site:
    """Still writes in Latin-1, and serves PDFs with no name or type that says so."""
    notices = {}
    for slug, title in NOTICES.items():
        notices[f"/editais/{slug}"] = _page(title, "../", f"/anexo/{slug}", encoding="iso-8859-1")
        document = pdf_bytes(f"Edital. {title}.", "Prazos e recursos.", title=f"Edital: {title}")
        notices[f"/anexo/{slug}"] = Resource(document, "application/octet-stream")
    payroll = f"{FORBIDDEN_PREFIX}folha"
    listed = (f"/editais/{slug}" for slug in NOTICES)
    front = _page("Prefeitura de Vila Serena", *listed, payroll, origins["biblioteca"])
    return Site({"/": front, payroll: _page("Folha de pagamento"), **notices})


def _library() -> Site:
    """Asks for a longer delay."""
    shelves = {f"/acervo/{slug}": _page(title, "/") for slug, title in SHELVES.items()}
    return Site({"/": _page("Biblioteca Municipal", *shelves), **shelves}, crawl_delay_seconds=2)


def _story(title: str, day: int, lead: str) -> Resource:
    html = article_html(
        title,
        [lead, f"{title}, informou a prefeitura."],
        published=f"2024-05-{day:02}T08:00:00-03:00",
        links=["/", "/?utm_source=materia"],
    )
    return Resource(html.encode())


def _page(title: str, *links: str, encoding: str = "utf-8") -> Resource:
    anchors = "".join(f'<li><a href="{escape(link)}">{escape(link)}</a></li>' for link in links)
    html = (
        f'<!doctype html><html lang="pt-BR"><head><title>{escape(title)}</title></head>'
        f"<body><h1>{escape(title)}</h1><ul>{anchors}</ul></body></html>"
    )
    return Resource(html.encode(encoding), f"text/html; charset={encoding}")
