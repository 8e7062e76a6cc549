"""Find where a crawl keeps its results."""

from scrapy.settings import BaseSettings

from coletor.config import home_of
from coletor.errors import ColetorError, UsageError
from coletor.frontier.crawl import Crawl, Identity
from coletor.store.location import Store, open_store


def find_store(crawl: str, identity: Identity, settings: BaseSettings) -> Store:
    """The configured store. With none configured: the crawl's own, wherever it is found."""
    configured = configured_store(crawl, settings)
    if settings["COLETOR_STORE"] or configured.identity() == identity.store_id:
        return configured
    remembered = open_store(identity.store, crawl)
    return remembered if remembered.identity() == identity.store_id else configured


def readable_store(crawl: Crawl, settings: BaseSettings) -> Store:
    """The store of a crawl whose results are asked for."""
    if (saved := crawl.saved()) is None:
        raise UsageError(f'crawl "{crawl.name}" has seeds, but no worker has started it yet')
    store = find_store(crawl.name, saved.identity, settings)
    if store.identity() is None:
        raise ColetorError(
            f'the results of "{crawl.name}" are in {saved.identity.store}, and not to be seen from'
            " here: point COLETOR_STORE at them"
        )
    return store


def configured_store(crawl: str, settings: BaseSettings) -> Store:
    return open_store(str(settings["COLETOR_STORE"] or home_of(settings) / "store"), crawl)
