"""Measure a worker's memory, children included, while it takes many large PDFs at once.

    python -m benchmarks.pdf_memory [--samples FOLDER]

--samples also crawls the PDFs of py-pdf's sample-files. Exits 1 if a target is missed.
"""

import argparse
import hashlib
import json
import os
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from coletor.demo.documents import pdf_bytes
from tests.support.cluster import Cluster
from tests.support.valkey import Valkey
from tests.support.web import Reply, Web

TARGET_MB = 400
MB = 10**6


def resident_bytes(process):
    total = 0
    with suppress(psutil.Error):
        for each in (process, *process.children(recursive=True)):
            total += each.memory_info().rss
    return total


def stored_digest(cluster, crawl, record):
    with (cluster.home / "store" / crawl / record["file"]).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def large_files(web, cluster, count, megabytes):
    """Each page has a line of text and 1 MB of incompressible image."""
    document = memoryview(pdf_bytes(*["Diário oficial"] * megabytes, image=os.urandom(MB)))
    all_begun, digests = threading.Barrier(count, timeout=60), {}

    def chunks(ending):
        for start in range(0, len(document), MB):
            yield bytes(document[start : start + MB])
            if start == 0:
                all_begun.wait()
        yield ending

    for number in range(count):
        ending = b"%% %d\n" % number
        site = web.site({"/diario.pdf": Reply(chunks(ending))})
        digest = hashlib.sha256(document)
        digest.update(ending)
        digests[site.at("/diario.pdf")] = digest.hexdigest()
    worker = cluster.start_worker(*digests, spider="pdf", CONCURRENT_REQUESTS=count)
    process, peak = psutil.Process(worker.pid), 0
    while worker.running:
        peak = max(peak, resident_bytes(process))
        time.sleep(0.02)
    worker.wait()
    right = sum(
        stored_digest(cluster, "pdf", record) == digests[record["url"]]
        and record["text"].count("Diário") == megabytes
        for record in cluster.records("pdf")
    )
    print(f"{right} of {count} files of {megabytes} MB stored whole, with their text")
    print(f"peak resident memory, worker and children: {peak / MB:.0f} MB; target {TARGET_MB}")
    return right == count and peak < TARGET_MB * MB


def samples(web, cluster, folder):
    site, cases = web.site(), {}
    for number, case in enumerate(json.loads((folder / "files.json").read_bytes())["data"]):
        if (path := folder / case["path"]).exists():
            body = path.read_bytes()
            site[f"/{number}"] = Reply(body)
            cases[site.at(f"/{number}")] = hashlib.sha256(body).hexdigest(), case["pages"]
    cluster.crawl(*cases, spider="pdf", crawl="samples")
    records = cluster.records("samples")
    whole = sum(
        stored_digest(cluster, "samples", each) == cases[each["url"]][0] for each in records
    )
    right = sum(each["pages"] == cases[each["url"]][1] for each in records)
    print(f"samples: {whole} of {len(cases)} stored whole, {right} page counts right; target 29")
    return whole == len(cases) and right >= 29


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--files", type=int, default=16)
    parser.add_argument("--megabytes", type=int, default=100)
    parser.add_argument("--samples", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as name,
        Valkey(Path(name) / "valkey") as valkey,
        Web(Path(name)) as web,
        Cluster(Path(name) / "cluster", valkey.url) as cluster,
    ):
        met = [large_files(web, cluster, options.files, options.megabytes)]
        if options.samples:
            met.append(samples(web, cluster, options.samples))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
