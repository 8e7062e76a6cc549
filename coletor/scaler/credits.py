"""Each node's CPU credits now: CloudWatch's last balance, carried on by the workers' CPU time.

CloudWatch is five to ten minutes behind, and a busy node can spend 20 credits in that time.
"""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from coletor.frontier.metrics import WorkerReport
from coletor.scaler.machines import Machine

_MEMORY_SECONDS = 1200
# Until this age a node has no balance in CloudWatch, and what it was launched with is a fair guess.
_YOUNG_SECONDS = 600


class _Step(NamedTuple):
    end: float
    seconds: float
    cpu_seconds: float


@dataclass
class _Account:
    machine: Machine
    credits: float | None
    steps: deque[_Step] = field(default_factory=deque)


class CreditLedger:
    def __init__(self) -> None:
        self._accounts: dict[str, _Account] = {}
        self._cpu_seconds: dict[str, float] = {}  # by session
        self._at = 0.0

    def advance(
        self, at: float, nodes: Mapping[str, tuple[Machine, float]], workers: Sequence[WorkerReport]
    ) -> None:
        """`nodes` gives each burstable node's machine and age in seconds."""
        seconds, self._at = max(at - self._at, 0), at
        used: defaultdict[str, float] = defaultdict(float)
        for worker in workers:
            before = self._cpu_seconds.get(worker.session, 0)
            used[worker.node] += max(worker.cpu_seconds - before, 0)
        self._cpu_seconds = {worker.session: worker.cpu_seconds for worker in workers}
        accounts = {}
        for node, (machine, age) in nodes.items():
            if account := self._accounts.get(node):
                _take_step(account, _Step(at, seconds, used[node]))
            elif age < _YOUNG_SECONDS:
                account = _Account(machine, machine.launch_credits)
                _take_step(account, _Step(at, age, used[node]))
            else:
                account = _Account(machine, None)
            accounts[node] = account
        self._accounts = accounts

    def correct(self, node: str, at: float, credits: float) -> None:
        """Take the balance that a node had at an earlier time, and count again from there."""
        account = self._accounts[node]
        for step in account.steps:
            if (seconds := min(step.end - at, step.seconds)) > 0:
                cpu_seconds = step.cpu_seconds * seconds / step.seconds
                credits = account.machine.credits_after(
                    credits, cpu_seconds=cpu_seconds, seconds=seconds
                )
        account.credits = credits

    def balance(self, node: str) -> float | None:
        account = self._accounts.get(node)
        return account.credits if account else None


def _take_step(account: _Account, step: _Step) -> None:
    account.steps.append(step)
    while account.steps[0].end < step.end - _MEMORY_SECONDS:
        account.steps.popleft()
    if account.credits is not None:
        account.credits = account.machine.credits_after(
            account.credits, cpu_seconds=step.cpu_seconds, seconds=step.seconds
        )
