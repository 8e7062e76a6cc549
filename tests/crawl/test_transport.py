"""Certificates and proxies."""

import gzip

from tests.support.web import page, redirect


def test_a_trusted_certificate_is_accepted(web, cluster):
    secure = web.site(pages=3, tls=True, name="localhost")
    plain = web.site({"/": redirect(secure.url, 301)})

    cluster.crawl(plain.url, env={"SSL_CERT_FILE": web.ca_file})

    assert cluster.exported_urls() == secure.urls


def test_an_untrusted_certificate_is_a_dead_letter_that_names_the_setting(web, cluster):
    site = web.site(pages=3, tls=True)

    cluster.crawl(site.url, expect=1)

    assert site.log == []
    assert "DOWNLOAD_VERIFY_CERTIFICATES" in cluster.dead()[site.url]["reason"]

    cluster.run("dead", "free", "--retry")
    cluster.crawl(site.url, DOWNLOAD_VERIFY_CERTIFICATES=False)

    assert cluster.exported_urls() == site.urls


def test_every_request_goes_through_the_proxy_and_only_it_sees_its_password(web, cluster, proxy):
    secure = web.site(pages=2, tls=True)
    plain = web.site({"/": page("/inner", secure.url), "/inner": page()})
    address = proxy.url.replace("//", "//ana:segredo@")

    worker = cluster.crawl(
        plain.url, env={"http_proxy": address, "https_proxy": address, "SSL_CERT_FILE": web.ca_file}
    )

    assert cluster.exported_urls() == web.urls
    forwarded = [target for method, target, _ in proxy.log if method == "GET"]
    assert forwarded == [request.url for request in plain.log]
    assert ("CONNECT", f"127.0.0.1:{secure.port}") in [entry[:2] for entry in proxy.log]
    assert all(headers["Proxy-Authorization"] for _, _, headers in proxy.log)
    assert not any(request.headers["Proxy-Authorization"] for request in secure.log)
    assert "segredo" not in worker.output
    archives = b"".join(gzip.decompress(p.read_bytes()) for p in cluster.stored_files("*.warc.gz"))
    assert b"proxy-authorization" not in archives.lower()
