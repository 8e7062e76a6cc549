"""The replay's small form. Whether answers are late depends on the machine: see the benchmark."""

import re

from tests.support.waiting import wait_until


def test_a_burst_of_lookups_grows_the_pool_and_all_are_answered_before_it_shrinks(embedded):
    demo = embedded.run("demo", "--scaler")
    assert "12 of 12 answers are right" in demo.stdout
    assert re.search("grew to [234] nodes and shrank to 1", demo.stdout)
    assert re.search(r"drain \d.*Node temporary-\w+ is removed", demo.stderr, re.DOTALL)
    wait_until(lambda: not embedded.detached_processes(), "the demo's server to stop by itself")
