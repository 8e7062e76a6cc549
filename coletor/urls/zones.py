"""How private an IP address is. A link may not lead to a higher zone than its page's."""

from enum import IntEnum
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network


class Zone(IntEnum):
    PUBLIC = 0
    PRIVATE = 1
    LOOPBACK = 2
    FORBIDDEN = 3


# The first match wins. Listed here because `ipaddress.is_private` varies with Python's version.
_NETWORKS = [
    (ip_network(network), zone)
    for zone, networks in (
        (Zone.FORBIDDEN, "169.254.0.0/16 fe80::/10"),  # link-local
        (Zone.FORBIDDEN, "224.0.0.0/4 255.255.255.255/32 ff00::/8"),  # multicast, broadcast
        # Metadata services outside link-local: AWS, Google, Alibaba, Azure, Oracle.
        (Zone.FORBIDDEN, "fd00:ec2::/32 fd20:ce::254/128 100.100.100.200/32"),
        (Zone.FORBIDDEN, "168.63.129.16/32 192.0.0.192/32"),
        # Connecting to the unspecified address reaches this machine.
        (Zone.LOOPBACK, "127.0.0.0/8 0.0.0.0/8 ::1/128 ::/128"),
        (Zone.PRIVATE, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10"),
        (Zone.PRIVATE, "192.0.0.0/24 198.18.0.0/15 240.0.0.0/4"),
        (Zone.PRIVATE, "192.0.2.0/24 198.51.100.0/24 203.0.113.0/24 2001:db8::/32"),
        (Zone.PUBLIC, "0.0.0.0/0 2000::/3"),
    )
    for network in networks.split()
]
# IPv4-mapped, IPv4-translated, IPv4-compatible and NAT64: the last 32 bits are the destination.
_CARRYING_IPV4 = [
    ip_network(network) for network in ("::ffff:0:0/96", "::ffff:0:0:0/96", "::/96", "64:ff9b::/96")
]
_LOCAL_NAT64 = ip_network("64:ff9b:1::/48")


@lru_cache(4096)
def zone_of(address: str) -> Zone:
    """Return the zone of an IP address. Raises ValueError for anything else, such as a name."""
    return _zone(ip_address(address.strip("[]").partition("%")[0]))


def _zone(address: IPv4Address | IPv6Address) -> Zone:
    if isinstance(address, IPv6Address) and int(address) > 1:
        last_bits = IPv4Address(int(address) & 0xFFFFFFFF)
        if any(address in network for network in _CARRYING_IPV4):
            return _zone(last_bits)
        if address in _LOCAL_NAT64:
            return max(Zone.PRIVATE, _zone(last_bits))
        if address.sixtofour:
            return _zone(address.sixtofour)
        if address.teredo:
            return max(map(_zone, address.teredo))
    return next((zone for network, zone in _NETWORKS if address in network), Zone.PRIVATE)
