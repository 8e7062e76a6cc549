"""Find the headline that a reader sees, and the date and authors that stand by it."""

import re
from collections.abc import Iterator
from itertools import islice

from lxml.html import HtmlElement  # type: ignore[import-untyped, unused-ignore]

from coletor.extract.dates import find_date, parse_date
from coletor.extract.words import fold, one_line, words_of

_INLINE = {"a", "span", "time", "b", "strong", "i", "em", "small", "font", "abbr", "u", "br"}
_UNSEEN = {"script", "style", "noscript", "figure", "figcaption", "aside", "nav", "select", "svg"}
_LINES_AFTER = 25
_LINES_BEFORE = 4
_BYLINE_CHARS = 160

_PUBLISHED = re.compile(r"\b(publicad[oa]|publicacao|postad[oa]|criad[oa]|published|posted)\b")
_UPDATED = re.compile(r"atualiza|actualiza|modifica|modified|update|editad|edited|aggiorna")
# What may come before a date of publication; after other words it is the date of an event.
_DATELINE = re.compile(
    r"(?:^|[|·•–—,/-] ?|^data:? |^em |^(?:por|by) .*)"
    r"(?:(?:seg|ter|qua|qui|sex|sab|dom|mon|tue|wed|thu|fri|sat|sun)[a-z]*(?:-feira)?[.,]* )?$"
)
_WRITER = r"(?:autora?|(?:texto|reportagem)(?: [ey] \w+)?)(?=:)"
_BY = re.compile(rf"^(?:por|by|texto de|escrito por|written by|{_WRITER}):?\s+", re.I)
_OTHER_CREDIT = (
    r"\b(?:fotos?|fotografias?|imagens|imagem|arte|edi[cç][aã]o|edici[oó]n|revis[aã]o|v[ií]deos?"
    r"|colabora[cç][aã]o|fonte|photos?|photographs?|editing)(?: ?:| (?:de|por|by) )"
)
_CREDITS_BEFORE = re.compile(rf"^{_OTHER_CREDIT}.*?\b(?={_WRITER})", re.I)
_CREDITS_AFTER = re.compile(rf"{_OTHER_CREDIT}.*", re.I)
# After a full name and a comma: a role, a place or an outlet, as in "Ana Costa, da TV Cidade".
_AFFILIATION = re.compile(
    r"(?<=\w) [^\s,]+(?P<rest>\s*[,/]\s*(?:(?!(?:e|y|and) )[a-zà-ÿ]|[^\s,]*\d|[A-Z]+$"
    r"|(?:TV|R[aá]dio|Ag[eê]ncia|Jornal|Portal|Rep[oó]rter|Especial|Editora?|Staff|D[aeo])\b).*)"
)
_AFTER_NAMES = re.compile(
    r"\s[|·•–—-]\s|\s(?:em|on|[Pp]ublicad[oa]|[Aa]tualizad[oa])\s|\s\w+(?:day,|-feira)|[(@]"
    r"|(?:\s[ey]\s)?(?:\b[^\W\d]{1,3})?\d"
)


def find_headline(tree: HtmlElement, titles: list[str]) -> HtmlElement | None:
    """The heading that the page's titles repeat; failing that, the likeliest one."""
    wanted = [f" {' '.join(words_of(title))} " for title in titles]
    best, best_length = None, 0
    for heading in tree.iter("h1", "h2", "h3"):
        words = " ".join(words_of(heading.text_content()))
        length = len(words) + (heading.tag == "h1")
        if words and length > best_length and any(_is_most_of(words, each) for each in wanted):
            best, best_length = heading, length
    if best is not None:
        return best
    # A heading that links somewhere is a logo or a teaser.
    plain = tree.xpath("//h1[normalize-space() and not(.//a or ancestor::a)]")
    if len(plain) == 1:
        return plain[0]
    # Old sites give every page one title, and mark the headline in any way.
    marked = tree.xpath(
        "//body//*[self::h1 or self::h2 or self::h3 or contains(@class, 'itulo')]"
        "[not(.//a or ancestor::a or ancestor::nav or ancestor::aside or ancestor::footer)]"
    )
    headline = next((each for each in marked if 4 <= len(_text(each).split()) <= 30), None)
    return headline if max(len(words_of(title)) for title in titles) <= 6 else None


def visible_date(headline: HtmlElement, day_first: bool) -> tuple[str, bool] | None:
    """Return the date by the headline, and whether the page calls it that of publication."""
    unlabelled = None
    # Above the headline an unlabelled date may be today's, in the masthead.
    lines = [(line, True) for line in _lines(headline, True)]
    lines += [(line, False) for line in _lines(headline, False)]
    previous = ""
    for line, is_below in lines:
        text, times = _after_update(line)
        found = find_date(text, day_first=day_first)
        before = found[1] if found else fold(text)
        label, previous = before or previous, "" if found else before
        if _UPDATED.search(label):
            continue
        for time in times:
            marks = f"{time.get('class', '')} {time.get('itemprop', '')}".lower()
            stamp = parse_date(time.get("datetime", ""), day_first=day_first)
            if stamp and "publish" in marks:
                return stamp, True
            if _UPDATED.search(marks):
                found = None
            elif stamp:
                found = stamp, ""
            break
        if found and _PUBLISHED.search(label):
            return found[0], True
        if found and is_below and _DATELINE.search(found[1]):
            unlabelled = unlabelled or found[0]
    return (unlabelled, False) if unlabelled else None


def visible_authors(headline: HtmlElement) -> list[str]:
    for line in (*_lines(headline, True), *_lines(headline, False)):
        marked = line.xpath("descendant-or-self::*[@rel='author' or @itemprop='author']")
        if names := [name for tag in marked if (name := _text(tag))]:
            return names
        text = _CREDITS_BEFORE.sub("", _text(line))
        if _BY.match(text) and (name := _AFTER_NAMES.split(_BY.sub("", text))[0])[:1].isupper():
            return [name]
    return []


def clean_names(names: list[str]) -> list[str]:
    """Split lists of people, and drop "Por", addresses and repeats."""
    cleaned: list[str] = []
    for name in names:
        name = _CREDITS_AFTER.sub("", _BY.sub("", name)).partition(" | ")[0].strip(" ,;|/-–—")
        if re.search(r"://|www\.|@", name) or not any(map(str.isalpha, name)):
            continue
        if affiliation := _AFFILIATION.search(name):
            name = name[: affiliation.start("rest")]
        parts = re.split(r"\s*[,;/]\s*(?:and |e )?|\s+(?:e|and|y|&)\s+", name)
        # "Silva, Ana" and "Ana Costa e Silva" are one person each.
        cleaned += parts if all(" " in part for part in parts) else [name]
    return [name for name in dict.fromkeys(cleaned) if len(name) <= 80]


def _after_update(line: HtmlElement) -> tuple[str, list[HtmlElement]]:
    """A line's text and `<time>` tags, from "Publicado" on if an update is told of before it."""
    text, times = fold(_text(line)), list(line.iter("time"))
    if (label := _PUBLISHED.search(text)) and _UPDATED.search(text, 0, label.start()):
        text = text[label.start() :]
        times = [time for time in times if (shown := fold(_text(time))) and shown in text]
    return text, times


def _is_most_of(words: str, title: str) -> bool:
    return f" {words} " in title and len(words) > 0.4 * len(title)


def _text(element: HtmlElement) -> str:
    return one_line(" ".join(element.itertext())).replace(" ,", ",")


def _lines(headline: HtmlElement, below: bool) -> Iterator[HtmlElement]:
    """The short lines next to the headline, nearest first, until the article's prose is reached."""
    neighbours = (
        line
        for ancestor in (headline, *headline.iterancestors())
        for sibling in ancestor.itersiblings(preceding=not below)
        for line in _leaf_blocks(sibling, below)
    )
    paragraphs = 0
    for line in islice(neighbours, _LINES_AFTER if below else _LINES_BEFORE):
        if len(_text(line)) <= _BYLINE_CHARS:
            yield line
        elif (paragraphs := paragraphs + 1) == 2:  # The first may be a summary.
            return


def _leaf_blocks(element: HtmlElement, forward: bool) -> Iterator[HtmlElement]:
    if not isinstance(element.tag, str) or element.tag in _UNSEEN:
        return
    if any(child.tag not in _INLINE and child.text_content().strip() for child in element):
        for child in element if forward else reversed(element):
            yield from _leaf_blocks(child, forward)
    elif element.text_content().strip():
        yield element
