import time

import pytest

from coletor.extract.file_links import scripted_pdfs
from coletor.extract.html import read_page

SITE = "http://a.test"
OPENS = """<a href="#" onclick="window.open('e5.pdf')">5</a>"""


def found(markup, obey_nofollow=True, **options):
    body = markup.encode()
    page = read_page(body, f"{SITE}/d/p", "text/html", obey_nofollow=obey_nofollow, **options)
    links = scripted_pdfs(body, "text/html", page, obey_nofollow=obey_nofollow)
    return [link.removeprefix(SITE) for link in links]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (OPENS * 2, ["/d/e5.pdf"]),
        ("""<a href=" JavaScript:abrir('docs/e 5.PDF', '_blank')">""", ["/d/docs/e%205.PDF"]),
        ("""<a href="javascript:abrir(%27a.pdf%27)">""", ["/d/a.pdf"]),
        ("""<TR ONDBLCLICK='location="\\/a.pdf?v=1#page=2"'>""", ["/a.pdf?v=1"]),
        ("""<button onclick="ver(&quot;a.pdf&quot;, 'b.pdf')">""", ["/d/a.pdf", "/d/b.pdf"]),
        ("""<td onclick="ver('ver.php?a=1&copy=a.pdf')">""", ["/d/ver.php?a=1&copy=a.pdf"]),
        (f'{OPENS}<base href="/b/">', ["/b/e5.pdf"]),
        ("""<a onclick="ver('e' + n + '5.pdf'); is('.pdf'); ver(`${n}.pdf`)">""", []),
        ("""<a title="'a.pdf'" href="b?'a.pdf'" onclick="ver('file:///a.pdf')">""", []),
        (f"<!-- {OPENS} --><script>{OPENS}</script><template>{OPENS}</template>", []),
    ],
)
def test_pdfs_are_found_in_handlers_and_javascript_links(markup, expected):
    assert found(markup) == expected


def test_nofollow_holds_for_scripted_pdfs():
    assert found(OPENS, robots_header="nofollow") == []
    for markup in (
        f'<meta name="robots" content="nofollow">{OPENS}',
        OPENS.replace("<a", '<a rel="nofollow"'),
    ):
        assert found(markup) == []
        assert found(markup, obey_nofollow=False) == ["/d/e5.pdf"]


@pytest.mark.parametrize("filler", [" ", "\\'", "<a ", "'", "<!--", "a/"])
def test_a_malformed_page_is_read_in_linear_time(filler):
    run, started = filler * 50_000, time.process_time()
    found(f"""<a onclick="'a.pdf','{run}" {run}>{run}""")
    assert time.process_time() - started < 2
