"""A lookup's whole way: SQS, the frontier, a browser, S3, and a machine that sees only S3."""

import json

from tests.browser.test_pages import write_recipes
from tests.support.web import robots


def test_a_lookup_sent_to_sqs_is_read_from_s3_in_another_home(aws, web, cluster, tmp_path):
    site = web.site({"/robots.txt": robots("User-agent: *\nDisallow: /2"), "/1": "<h1>ativo</h1>"})
    recipes = write_recipes(tmp_path / "recipes", page=(site.at("/{n}"), 'extract.h = "h1"'))
    queue = aws.client("sqs").create_queue(QueueName="lookups")["QueueUrl"]
    aws.client("s3").create_bucket(Bucket="results")
    cluster.env |= aws.env() | {"COLETOR_STORE": "s3://results/lab"}
    elsewhere = {"COLETOR_HOME": tmp_path / "elsewhere", "REDIS_URL": None}

    def ask(lookup_id):
        return cluster.start("answer", "crm", lookup_id, "--wait", env=elsewhere)

    cluster.start("seed", "crm", "--from-sqs", queue)
    assert 'no crawl "crm" in s3://results/lab' in ask("João/1").wait(2).stderr
    cluster.start_worker(spider="lookup", recipes=recipes, crawl="crm")
    cluster.wait_for_workers()
    served, refused = ask("João/1"), ask("2")
    served.wait_for_output("waiting")
    for lookup in ({"id": 2, "params": {"n": 2}}, {"id": "João/1", "params": {"n": 1}}):
        aws.client("sqs").send_message(QueueUrl=queue, MessageBody=json.dumps(lookup))

    assert json.loads(served.wait().stdout)["fields"] == {"h": "ativo"}
    assert "robots.txt forbids it" in refused.wait(1, timeout=60).stderr
    assert site.hits["/1"] == 1
    assert not cluster.stored_files("*") and not elsewhere["COLETOR_HOME"].exists()
