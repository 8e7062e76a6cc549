"""Score article, PDF, feed and sitemap extraction on public test sets.

    python benchmarks/extraction.py DATA_FOLDER

docs/extraction.md says what the folder holds. Exits 1 if a target is missed.
"""

import argparse
import gzip
import json
import re
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import mean

from coletor.extract.articles import read_article
from coletor.extract.feeds import read_feed
from coletor.extract.pdf import SNIFF_BYTES, is_pdf, read_pdf
from coletor.extract.sitemaps import read_sitemap
from coletor.urls.normalize import normalize

# The address that feedparser's cases expect relative links to resolve against. It is not fetched.
FEED_BASE = "http://127.0.0.1:8097/"


def shingles(text: str) -> Counter[tuple[str, ...]]:
    tokens = re.findall(r"\w+", text)
    starts = range(max(1, len(tokens) - 3)) if tokens else ()
    return Counter(tuple(tokens[start : start + 4]) for start in starts)


def articles(folder: Path) -> bool:
    truths = json.loads((folder / "ground-truth.json").read_bytes())
    read_article(b"<html><body><p>Imports are not timed.</p></body></html>", FEED_BASE, "")
    precisions, recalls, seconds = [], [], []
    sources: Counter[str] = Counter()
    for name, truth in truths.items():
        body = gzip.decompress((folder / "html" / f"{name}.html.gz").read_bytes())
        started = time.process_time()
        article = read_article(body, normalize(truth["url"]), "text/html; charset=utf-8")
        seconds.append(time.process_time() - started)
        if article.rejection:
            print(f"  rejected as {article.rejection}, and scored as empty: {truth['url']}")
        else:
            sources[article.published_source or "none"] += 1
        found = shingles("" if article.rejection else article.text)
        wanted = shingles(truth["articleBody"])
        right = (found & wanted).total()
        if found:
            precisions.append(right / found.total())
        if wanted:
            recalls.append(right / wanted.total())
    precision, recall = mean(precisions), mean(recalls)
    f1, milliseconds = 2 * precision * recall / (precision + recall), 1000 * mean(seconds)
    print(f"articles: F1 {f1:.4f} (precision {precision:.4f}, recall {recall:.4f}); target 0.96")
    print(f"  {milliseconds:.1f} ms of CPU a page (slowest {1000 * max(seconds):.0f}); target 30")
    print(f"  {sources.total()} of {len(truths)} accepted; source of the date: {dict(sources)}")
    return f1 >= 0.96 and milliseconds <= 30


def pdfs(folder: Path) -> bool:
    listed = json.loads((folder / "files.json").read_bytes())["data"]
    cases = [case for case in listed if (folder / case["path"]).exists()]
    known = right = 0
    for case in cases:
        path = folder / case["path"]
        known += is_pdf(path.read_bytes()[:SNIFF_BYTES])
        pdf = read_pdf(path)
        right += pdf.pages == case["pages"]
        if pdf.pages != case["pages"]:
            print(f"  {case['path']}: {pdf.pages} pages, not {case['pages']}: {pdf.no_text_reason}")
    print(f"PDFs: {known} of {len(cases)} recognized, {right} page counts right; target 29")
    return known == len(cases) and right >= 29


def feeds(folder: Path) -> bool:
    cases = json.loads((folder / "cases.json").read_bytes())
    right = 0
    for case in cases:
        entries = read_feed((folder / case["file"]).read_bytes(), FEED_BASE + case["file"])
        is_link = case["field"] == "link"
        found = entries and (entries[0].url if is_link else entries[0].raw_title)
        if found == (normalize(case["expected"]) if is_link else case["expected"]):
            right += 1
        else:
            print(f"  {case['file']}: {found!r}, not {case['expected']!r}")
    print(f"feeds: {right} of {len(cases)} cases right")
    return right == len(cases)


def sitemaps(folder: Path) -> bool:
    paths = sorted(path for path in folder.glob("*/**/*") if path.is_file())
    read = total = 0
    for path in paths:
        body, url = path.read_bytes(), "http://www.example.com/sitemap"
        sitemap = read_sitemap(body, url)
        entries = sitemap.entries if sitemap else read_feed(body, url) or []
        urls = sum(entry.url is not None for entry in entries)
        total += urls
        if urls and not (sitemap and sitemap.truncated):
            read += 1
        else:
            print(f"  {path.name}: not read to its end; {urls} URLs")
    print(f"sitemaps: {read} of {len(paths)} files read, with {total} URLs")
    return 0 < read == len(paths)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data_folder", type=Path)
    data = parser.parse_args().data_folder
    scorers = {
        "articles-zyte": articles,
        "pdf-samples": pdfs,
        "feeds-feedparser": feeds,
        "sitemaps-crawler-commons": sitemaps,
    }
    if missing := [name for name in scorers if not (data / name).is_dir()]:
        parser.error(f"{data} lacks {', '.join(missing)}")
    met = [score(data / name) for name, score in scorers.items()]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
