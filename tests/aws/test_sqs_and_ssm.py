import json
import time

import pytest
from redis import Redis
from scrapy.settings import Settings

from coletor import config
from coletor.aws.sqs import Queue
from coletor.errors import UsageError
from coletor.frontier.crawl import Crawl
from coletor.frontier.server import OutsideServer
from coletor.seeds.stamps import stamped, unstamped
from tests.support.waiting import wait_until
from tests.support.web import page


def new_queue(aws, name, **attributes):
    return aws.client("sqs").create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]


def attributes(aws, url):
    reply = aws.client("sqs").get_queue_attributes(QueueUrl=url, AttributeNames=["All"])
    return reply["Attributes"]


def held(aws, url):
    found, name = attributes(aws, url), "ApproximateNumberOfMessages"
    return int(found[name]) + int(found[name + "NotVisible"])


def test_a_fifo_queue_is_fetched_in_order_and_a_malformed_message_is_redriven(aws, cluster, web):
    fifo = {"FifoQueue": "true", "ContentBasedDeduplication": "true"}
    dead = new_queue(aws, "dead.fifo", **fifo)
    redrive = {"deadLetterTargetArn": attributes(aws, dead)["QueueArn"], "maxReceiveCount": 1}
    url = new_queue(
        aws, "seeds.fifo", VisibilityTimeout="1", RedrivePolicy=json.dumps(redrive), **fifo
    )
    paths = [f"/{number}" for number in range(25, 0, -1)]
    site = web.site(dict.fromkeys(paths, page()))
    bodies = [site.at(path) for path in paths]
    for body in [*bodies[:4], '{"url": ', *bodies[4:]]:
        aws.client("sqs").send_message(QueueUrl=url, MessageBody=body, MessageGroupId="a")

    feed = cluster.start("seed", "free", "--from-sqs", url, env=aws.env())
    wait_until(lambda: not held(aws, url), interval=0.2)
    feed.terminate()
    assert 'Added 25 seeds to "free".' in feed.wait().stderr
    assert "stays in the queue" in feed.stderr
    assert held(aws, dead) == 1
    cluster.crawl(ROBOTSTXT_OBEY=0, MAX_IDLE_TIME_BEFORE_CLOSE=0.5)
    assert site.paths == paths
    assert aws.actions() == {"sqs:GetQueueAttributes", "sqs:ReceiveMessage", "sqs:DeleteMessage"}


def test_a_message_outlives_outages_and_is_added_once_with_its_time(aws, cluster, valkey, relay):
    url, redis = new_queue(aws, "seeds", VisibilityTimeout="600"), Redis.from_url(valkey.url)
    lookup = b'{"id": "7", "recipe": "cep", "params": {"cep": "24210-346"}}'
    aws.fault = lambda call: (500, "InternalError")
    feed = cluster.start("seed", "a", "--from-sqs", url, env=aws.env() | {"REDIS_URL": relay.url})
    feed.wait_for_output("Waiting; nothing is lost (sqs:")
    relay.cut()
    aws.fault = None
    before_ms = int(time.time() * 1000)
    aws.client("sqs").send_message(QueueUrl=url, MessageBody=lookup.decode())
    after_ms = time.time() * 1000
    feed.wait_for_output("cannot use Redis")
    assert (held(aws, url), redis.llen("a:start_urls")) == (1, 0)

    relay.drop_reply(b"24210-346")
    relay.mend()
    wait_until(lambda: not held(aws, url), interval=0.2)
    ((seed, sent_at_ms),) = map(unstamped, redis.lrange("a:start_urls", 0, -1))
    assert seed == lookup
    assert before_ms <= sent_at_ms <= after_ms
    assert relay.replies_dropped == 1


def test_a_seeds_stamp_becomes_its_admission_time_unless_it_is_in_the_future(cluster, valkey, web):
    site, redis = web.site(pages=1), Redis.from_url(valkey.url)
    seeds = [stamped(b"{bad", 5), stamped(site.at("/old").encode(), 1_700_000_000_123)]
    seeds += [site.at("/plain"), stamped(site.at("/future").encode(), 9 * 10**12)]
    cluster.start_worker()
    wait_until(lambda: redis.keys("*state"))
    Crawl(OutsideServer(lambda: redis), "free").set_paused(True)
    before_ms = int(time.time() * 1000)
    redis.rpush("free:start_urls", *seeds)

    def queued():
        lists = (key for key in redis.scan_iter(_type="list") if b"127.0.0.1" in key)
        return [entry for key in lists for entry in redis.lrange(key, 0, -1)]

    old, plain, future = (int(entry.split()[0]) for entry in wait_until(queued))
    assert old == 1_700_000_000_123
    assert before_ms <= plain == future <= time.time() * 1000


def test_a_queue_is_reached_in_its_own_region_and_a_missing_one_is_one_line(aws, cluster):
    queue = Queue("https://sqs.sa-east-1.amazonaws.com/123456789012/a.fifo")
    assert queue._sqs.client.meta.region_name == "sa-east-1"
    with pytest.raises(UsageError, match="takes a queue's URL"):
        Queue("arn:aws:sqs:sa-east-1:123456789012:a")
    url = f"{aws.url}/123456789012/absent"
    failed = cluster.run("seed", "free", "--from-sqs", url, env=aws.env(), expect=1)
    assert failed.stderr.splitlines()[-1] == f"coletor: the queue {url} does not exist"


def put_parameters(aws, kind="String", **values):
    for name, value in values.items():
        aws.client("ssm").put_parameter(Name=f"/coletor/a/{name}", Value=str(value), Type=kind)


def test_parameters_beat_the_project_and_lose_to_the_environment_and_flags(aws, monkeypatch):
    put_parameters(aws, **{f"OWN_{number}": number for number in range(25)}, notes="not a setting")
    put_parameters(aws, COLETOR_GATE="ip", COLETOR_HOME="/ssm", DOWNLOAD_DELAY=7)
    monkeypatch.setenv("COLETOR_HOME", "/environment")
    settings = Settings({"COLETOR_SSM_PATH": "/coletor/a/", "DOWNLOAD_DELAY": 2}, "project")
    settings.set("COLETOR_GATE", "domain", "cmdline")
    config.complete(settings)
    names = ("DOWNLOAD_DELAY", "COLETOR_HOME", "COLETOR_GATE", "notes")
    assert [settings[name] for name in names] == ["7", "/environment", "domain", None]
    assert [settings.getint(f"OWN_{number}", -1) for number in range(25)] == list(range(25))
    assert aws.count("GetParametersByPath") == 3


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("/coletor/a", r'unknown SSM parameter "COLETOR_STOR" \(meant COLETOR_STORE\?\)$'),
        ("/coletor/b", "there is no parameter such as /coletor/b/REDIS_URL"),
        ("coletor", "must be a parameter path"),
    ],
)
def test_a_wrong_path_or_name_is_refused(aws, path, line):
    put_parameters(aws, COLETOR_STOR="s3://results")
    with pytest.raises(UsageError, match=line):
        config.complete(Settings({"COLETOR_SSM_PATH": path}))


def test_a_worker_uses_secrets_and_logs_none_even_at_debug_level(aws, cluster, valkey, web):
    site, redis = web.site(pages=2), Redis.from_url(valkey.url)
    redis.execute_command("ACL", "SETUSER", "node", "on", ">segredo-1", "~*", "+@all")
    address = valkey.url.replace("//", "//node:segredo-1@")
    put_parameters(aws, "SecureString", REDIS_URL=address, FTP_PASSWORD="segredo-2")
    env = aws.env() | {"REDIS_URL": None, "COLETOR_SSM_PATH": "/coletor/a"}
    worker = cluster.crawl(site.url, env=env, LOG_LEVEL="DEBUG")
    assert cluster.exported_urls() == site.urls
    assert "DEBUG" in worker.output
    assert "segredo" not in worker.output
