"""Order a page's links by a topic, and give up the branches that have left it. Pure functions."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from coletor.extract.topic import Topic

MAX_MISSES = 3
# A link's level comes first, and its priority orders the links of one level.
BANDS_IN_A_LEVEL = 1000

_LEVELS = 10


def misses_after(misses: int, relevance: float | None) -> int:
    """How many irrelevant pages in a row end with this one. An unjudged page does not count."""
    if relevance is None:
        return misses
    return 0 if relevance else min(misses + 1, MAX_MISSES)


def by_promise(
    topic: Topic, urls: Iterable[str], anchors: Mapping[str, str], relevance: float, misses: int
) -> dict[int | None, list[str]]:
    """Group a page's links by level, the higher the better. Those under None are given up."""
    groups: dict[int | None, list[str]] = defaultdict(list)
    for url in urls:
        named = topic.anchor_relevance(anchors.get(url, "")), topic.url_relevance(url)
        if misses >= MAX_MISSES and not any(named):
            groups[None].append(url)
            continue
        # A link that names the topic beats any that is only on a relevant page.
        score = 0.65 * (1 - (1 - named[0]) * (1 - named[1])) + 0.3 * relevance
        groups[round(score * _LEVELS)].append(url)
    return groups
