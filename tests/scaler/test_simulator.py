from dataclasses import replace

import pytest

from coletor.scaler.policy import POLICIES
from coletor.scaler.prices import Prices
from coletor.scaler.sample import Goal, Obstacle
from coletor.scaler.simulator.bound import bound_node_seconds
from coletor.scaler.simulator.engine import World, simulate
from coletor.scaler.simulator.sweep import sweep
from coletor.scaler.simulator.traces import Trace, built_in_trace

GOAL = Goal(sla_seconds=300, slots=5, fixed_nodes=1, max_nodes=10)
ALONE = replace(GOAL, max_nodes=1)
DEADLINE = POLICIES["deadline"]


def on(instance, goal=GOAL, unlimited=None):
    machine = Prices().machine(instance, unlimited=unlimited)
    return replace(goal, fixed_machine=machine, temporary_machine=machine)


def burst(count, service):
    return Trace("burst", [0.0] * count, [service] * count)


def test_requests_wait_their_turn_and_the_fixed_node_is_billed_to_the_last_deadline():
    outcome = simulate(burst(11, 120), ALONE, DEADLINE, World())
    assert outcome.latencies == pytest.approx([120] * 5 + [240] * 5 + [360])
    assert (outcome.missed, outcome.node_seconds) == (1, 300)


def test_a_standard_node_runs_on_its_credits_and_then_at_its_baseline():
    # At 1 vCPU over a baseline of 0.2, a credit lasts 75 s; the other 25 s take five times as long.
    world = World(vcpus_per_request=1, saved_credits=1)
    outcome = simulate(burst(1, 100), on("t3.micro", ALONE, unlimited=False), DEADLINE, world)
    assert outcome.latencies == pytest.approx([200])
    assert (outcome.throttled_seconds, outcome.surplus_usd) == pytest.approx((125, 0))


def test_an_unlimited_node_pays_for_the_surplus_that_it_does_not_earn_back():
    outcome = simulate(burst(1, 240), on("t3.micro", ALONE), DEADLINE, World(vcpus_per_request=1))
    assert outcome.latencies == pytest.approx([240])
    surplus = (240 - 0.2 * 300) / 3600 * 0.05
    assert outcome.usd == pytest.approx(surplus + 300 / 3600 * (0.0104 + 0.005 + 0.00088))


def test_a_node_is_billed_for_a_minute_at_least():
    goal = replace(on("m1.small"), sla_seconds=10)
    outcome = simulate(burst(1, 1), goal, DEADLINE, World())
    assert (outcome.node_seconds, outcome.instance_usd) == pytest.approx((10, 0.044 / 60))


def test_the_bound_is_the_fixed_node_the_overflow_and_the_boots():
    # 700 node-seconds are due in 300 s: the fixed node does 300, and two more nodes the rest.
    assert bound_node_seconds(burst(500, 7), GOAL, 60) == pytest.approx(300 + 400 + 2 * 60)
    assert bound_node_seconds(burst(100, 7), GOAL, 60) == 300


@pytest.mark.parametrize("fixed", [1, 2])
@pytest.mark.parametrize("service", [5, 7, 10])
@pytest.mark.parametrize("name", ["high", "medium", "low", "spike"])
def test_deadline_misses_nothing_near_the_bound(name, service, fixed):
    trace, goal = built_in_trace(name, service_seconds=service), replace(GOAL, fixed_nodes=fixed)
    outcome = simulate(trace, goal, DEADLINE, World())
    assert outcome.missed == 0
    assert not outcome.obstacles
    assert 1 <= outcome.node_seconds / bound_node_seconds(trace, goal, 60) <= 1.1


@pytest.mark.parametrize("name", ["high", "medium", "low", "spike"])
def test_deadline_survives_boots_twice_as_slow_as_expected(name):
    world = World(boot_seconds=120, expected_boot_seconds=60)
    assert simulate(built_in_trace(name), GOAL, DEADLINE, world).missed == 0


@pytest.mark.parametrize("seed", range(5))
def test_slow_boots_miss_a_thousandth_at_most_of_a_spike_that_takes_every_node(seed):
    trace = built_in_trace("spike", service_seconds=10, seed=seed)
    outcome = simulate(trace, GOAL, DEADLINE, World(boot_seconds=120, expected_boot_seconds=60))
    assert outcome.peak_nodes == GOAL.max_nodes
    assert outcome.missed <= len(trace.arrivals) / 1000


def test_the_backlog_rule_misses_a_fifth_of_a_spike():
    outcome = simulate(built_in_trace("spike"), GOAL, POLICIES["backlog"], World())
    assert 0.1 < outcome.missed / len(outcome.latencies) < 0.35
    assert set(outcome.obstacles) == {Obstacle.BOOT_TIME}


def test_a_load_that_is_sped_up_is_scaled_the_same_way():
    trace = built_in_trace("high")
    usual = simulate(trace, GOAL, DEADLINE, World())
    goal = replace(GOAL, sla_seconds=300 / 8)
    fast = simulate(trace.sped_up(8), goal, DEADLINE, World(boot_seconds=60 / 8))
    assert fast.node_seconds * 8 == pytest.approx(usual.node_seconds)
    assert fast.missed == 0


def test_the_policy_cannot_see_the_future():
    whole = built_in_trace("high")
    start = Trace("start", whole.arrivals[:1000], whole.services[:1000])

    def first_500_seconds(trace):
        timeline = simulate(trace, GOAL, DEADLINE, World()).timeline
        return [moment[:4] for moment in timeline if moment.seconds < 500]

    assert first_500_seconds(start) == first_500_seconds(whole)


def test_knowing_the_credits_avoids_misses_when_they_run_out():
    trace, goal = built_in_trace("spike"), on("t3.small", unlimited=False)
    aware, blind = (
        simulate(trace, goal, DEADLINE, World(saved_credits=10, credits_visible=visible))
        for visible in (True, False)
    )
    assert aware.missed == 0 < blind.missed


def test_no_node_is_added_for_work_that_politeness_holds_back():
    outcome = simulate(built_in_trace("high"), GOAL, DEADLINE, World(allowed_concurrency=5))
    assert outcome.launches == 0
    assert set(outcome.obstacles) == {Obstacle.POLITENESS}


@pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)
def test_a_cluster_with_no_fixed_node_serves_requests_a_year_apart(policy):
    trace = Trace("rare", [0.0, 3e7], [7.0, 7.0])
    outcome = simulate(trace, replace(GOAL, fixed_nodes=0), policy, World())
    assert (outcome.missed, outcome.launches) == (0, 2)


def test_the_sweep_finds_what_trying_every_cluster_finds():
    trace, goal = built_in_trace("low"), replace(GOAL, max_nodes=3)
    names = ["t3.micro", "t4g.small", "t3.large", "m1.small"]
    every = [
        simulate(trace, on(name, replace(goal, fixed_nodes=fixed)), DEADLINE, World())
        for name in names
        for fixed in (1, 2, 3)
    ]
    tried = sweep(trace, goal, DEADLINE, World(), [Prices().machine(name) for name in names])
    assert tried[0][1].usd == min(outcome.usd for outcome in every if not outcome.missed)
    assert len(tried) < len(every)
