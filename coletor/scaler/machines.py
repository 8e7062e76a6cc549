"""What a kind of node can do and what it costs, with the arithmetic of CPU credits."""

import math
from dataclasses import dataclass

SECONDS_PER_HOUR = 3600
CPU_SECONDS_PER_CREDIT = 60


@dataclass(frozen=True, kw_only=True)
class Machine:
    """An instance type in one credit mode.

    At zero credits a standard node is throttled to its baseline. An unlimited one runs on: its
    balance goes negative, and that surplus is billed.
    """

    name: str
    vcpus: float
    memory_gib: float
    usd_per_hour: float
    disk_and_address_usd_per_hour: float = 0.0
    credits_per_hour: float | None = None  # None: not burstable
    launch_credits: float = 0.0
    surplus_usd_per_vcpu_hour: float = 0.0
    unlimited: bool = True

    @property
    def baseline_vcpus(self) -> float:
        """The use of CPU at which credits are earned as fast as they are spent."""
        if self.credits_per_hour is None:
            return self.vcpus
        return self.credits_per_hour * CPU_SECONDS_PER_CREDIT / SECONDS_PER_HOUR

    @property
    def max_credits(self) -> float:
        return 24 * (self.credits_per_hour or 0.0)

    @property
    def can_throttle(self) -> bool:
        return self.credits_per_hour is not None and not self.unlimited

    @property
    def worst_usd_per_hour(self) -> float:
        """The most that an hour can cost: what a hard cap has to count."""
        return self.estimate_usd_per_hour(used_vcpus=self.vcpus, credits=0.0)

    def estimate_usd_per_hour(self, *, used_vcpus: float, credits: float) -> float:
        """The rate of spending now, with disk, address and surplus credits."""
        in_surplus = self.unlimited and credits <= 0
        surplus_vcpus = max(0.0, used_vcpus - self.baseline_vcpus) if in_surplus else 0.0
        return (
            self.usd_per_hour
            + self.disk_and_address_usd_per_hour
            + surplus_vcpus * self.surplus_usd_per_vcpu_hour
        )

    def credits_after(self, credits: float, *, cpu_seconds: float, seconds: float) -> float:
        """The balance after using `cpu_seconds` evenly over `seconds`."""
        if self.credits_per_hour is None:
            return 0.0
        balance = credits + (self.baseline_vcpus * seconds - cpu_seconds) / CPU_SECONDS_PER_CREDIT
        # Launch credits do not count towards the cap, so a balance may start above it.
        balance = min(balance, max(credits, self.max_credits))
        return balance if self.unlimited else max(0.0, balance)

    def seconds_until_throttled(self, credits: float, *, used_vcpus: float) -> float:
        if not self.can_throttle or used_vcpus <= self.baseline_vcpus:
            return math.inf
        return max(0.0, credits) * CPU_SECONDS_PER_CREDIT / (used_vcpus - self.baseline_vcpus)

    def surplus_usd(self, credits: float) -> float:
        """What a node that ends with this balance is charged for it."""
        vcpu_hours = max(0.0, -credits) * CPU_SECONDS_PER_CREDIT / SECONDS_PER_HOUR
        return vcpu_hours * self.surplus_usd_per_vcpu_hour
