"""Refreshing a crawl that has `render`."""

from datetime import UTC, datetime

from tests.refresh.test_refresh import conditional, exported
from tests.support.web import Reply, page

SHELL = """<link rel="icon" href="data:,"><body><script>
fetch("/data").then(r => r.text()).then(text => { document.body.innerHTML = text })</script>"""


def test_a_page_changes_when_its_scripts_show_something_else(web, cluster):
    site = web.site({"/": conditional(SHELL), "/same": page(), "/new": Reply(status=404)})
    site["/data"] = '<a href="/same">a</a>'
    cluster.crawl(site.url, render="true")
    since = datetime.now(UTC)
    site["/data"] = '<a href="/new">b</a>'
    cluster.crawl(refresh="now")
    changes = {path: each["change"] for path, each in exported(cluster, since=since).items()}
    assert changes == {"/": "changed"} and site.hits["/new"] == 1
    assert exported(cluster)["/same"]["checked_at"]
