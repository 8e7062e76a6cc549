"""Tell a site's notice that it is down from news of something else that is."""

import re

from coletor.extract.words import fold, one_line

_SITE = r"(?:(?:web ?)?site|sitio(?: web)?|portal|pagina|page|servidor|server)"
_SUBJECT = rf"(?:{_SITE}|sistema|system|servico|servicio|service)"
_LINKING = (
    r"(?:(?:esta|estamos|encontra-se|se encontra|se encuentra|is|are|currently|temporarily"
    r"|briefly|temporariamente|temporalmente|momentaneamente|atualmente|actualmente) )*"
)
_UPKEEP = r"(?:(?:scheduled|planned) )?(?:manutencao|mantenimiento|maintenance)"
_DOWN = (
    rf"(?:(?:em|en|under|undergoing|(?:down|closed|offline|unavailable) for) {_UPKEEP}"
    r"|em construcao|en construccion|under construction|fora do ar|fuera de servicio"
    r"|indisponivel|no (?:esta )?disponible|unavailable|offline)"
)
_DATABASE = (
    r"(?:erro|error|falha|nao foi possivel|no se pudo|could not|unable to|cannot) (?:\w+ ){0,6}"
    r"(?:banco de dados|base de dados|base de datos|database(?: connection| server)?)"
    r"|database (?:connection )?(?:error|failed)"
)
_TITLE = re.compile(
    rf"(?:50\d )?(?:(?:(?:o|a|el|la|the|est[ea]|this|noss[oa]|nuestr[oa]|our) )?{_SUBJECT} |we.?)?"
    rf"{_LINKING}(?:{_DOWN}|(?:modo (?:de )?)?{_UPKEEP}(?: mode)?)"
    r"(?: (?:programad[ao]|temporariamente|temporalmente|no momento))?"
    rf"|{_DATABASE}|(?:500 )?internal server error|erro interno(?: do servidor)?"
    r"|voltamos (?:ja|logo|em breve)|volvemos pronto|we.ll be (?:right )?back(?: soon)?"
)
_OF_ITSELF = re.compile(
    rf"^(?:(?:est[ea]|this|(?:o |a )?noss[oa]|nuestr[oa]|our) {_SITE} |estamos |we.re |we are )"
    rf"{_LINKING}{_DOWN}"
)
_STATE = re.compile(rf"{_DOWN}|{_UPKEEP}")
_NAMES_SITE = re.compile(rf"\b{_SITE}\b")
_PLEA = re.compile(
    r"\b(?:tente (?:novamente|mais tarde)|volte (?:mais tarde|em breve)|volta(?:re)?mos"
    r"|pedimos desculpas|try again|check back|we.ll be back|we apologi[sz]e|intent[ea]lo"
    r"|vuelv[ae] (?:mas tarde|pronto|a intentar)|volve(?:re)?mos|disculp[ea]n? las molestias)"
)
_TITLE_PARTS = re.compile(r" [|–—·»-] |[.!] ")
_SENTENCES = re.compile(r"[.!] ")


def tells_of_outage(titles: list[str], lines: list[str], dated: bool) -> bool:
    """Whether a short page, with these first lines, says that its own site is down."""
    titles = [fold(title) for title in titles]
    if dated:  # A story may have a section's name in its title, and quote a notice in its text.
        return any(_is_notice(title) for title in titles)
    text = one_line(fold(". ".join(lines)))
    sentences = _SENTENCES.split(text)
    return (
        any(_is_notice(part) for title in titles for part in _TITLE_PARTS.split(title))
        or any(_OF_ITSELF.match(sentence) for sentence in sentences)
        or _is_notice(sentences[0])
        or all(pattern.search(text) for pattern in (_STATE, _NAMES_SITE, _PLEA))
    )


def _is_notice(text: str) -> bool:
    return bool(_TITLE.fullmatch(text.strip(" .!¡")))
