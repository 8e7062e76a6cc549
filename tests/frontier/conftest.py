import pytest

from tests.frontier.driver import new_crawl, server_at


@pytest.fixture
def server(valkey):
    return server_at(valkey.url)


@pytest.fixture
def crawl(server):
    return new_crawl(server)
