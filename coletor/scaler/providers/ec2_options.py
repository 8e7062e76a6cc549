"""The EC2 provider's settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from coletor import quantities
from coletor.errors import UsageError
from coletor.scaler.machines import Machine
from coletor.scaler.prices import Prices, load_prices


@dataclass(frozen=True, kw_only=True)
class Machines:
    prices: Prices
    unlimited: bool
    fixed: Machine
    temporary: tuple[Machine, ...]  # in order of preference

    @classmethod
    def named(cls, fixed: str, temporary: str, credit_mode: str, prices_file: str) -> Self:
        prices = load_prices(Path(prices_file) if prices_file else None)
        mode = quantities.choice("the credit mode", credit_mode, ("unlimited", "standard"))
        unlimited = mode == "unlimited"
        kinds = [prices.machine(name, unlimited=unlimited) for name in listed(temporary)]
        if not kinds:
            raise UsageError("name an instance type for the temporary nodes, such as t3.micro")
        for other in kinds[1:]:
            # --max-usd-per-hour is checked before a launch, at the price of the first type.
            if other.worst_usd_per_hour > kinds[0].worst_usd_per_hour:
                raise UsageError(
                    f"{other.name} can cost more than {kinds[0].name}, which it would stand in"
                    " for: list the dearest type first"
                )
        return cls(
            prices=prices,
            unlimited=unlimited,
            fixed=prices.machine(fixed, unlimited=unlimited),
            temporary=tuple(kinds),
        )

    def of_type(self, name: str) -> Machine | None:
        known = name in self.prices.instances
        return self.prices.machine(name, unlimited=self.unlimited) if known else None


@dataclass(frozen=True, kw_only=True)
class Ec2Options:
    cluster: str
    launch_template: str
    subnets: tuple[str, ...]
    spot: bool
    machines: Machines

    @classmethod
    def from_settings(cls, settings: Mapping[Any, Any]) -> Self:
        subnets = listed(required(settings, "COLETOR_EC2_SUBNETS"))
        if not subnets:
            raise UsageError("COLETOR_EC2_SUBNETS names no subnet")
        return cls(
            cluster=required(settings, "COLETOR_EC2_CLUSTER"),
            launch_template=required(settings, "COLETOR_EC2_LAUNCH_TEMPLATE"),
            subnets=subnets,
            spot=quantities.flag("COLETOR_EC2_SPOT", settings["COLETOR_EC2_SPOT"]),
            machines=Machines.named(
                str(settings["COLETOR_EC2_FIXED_TYPE"]),
                str(settings["COLETOR_EC2_TYPES"]),
                str(settings["COLETOR_EC2_CREDIT_MODE"]),
                str(settings["COLETOR_PRICES"] or ""),
            ),
        )


def required(settings: Mapping[Any, Any], name: str) -> str:
    if not settings[name]:
        raise UsageError(
            f"{name} is not set: `coletor aws deploy` sets it for the nodes of a cluster"
        )
    return str(settings[name])


def listed(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(text.replace(",", " ").split()))
