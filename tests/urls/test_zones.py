import pytest

from coletor.urls.zones import Zone, zone_of

ADDRESSES = {
    Zone.PUBLIC: "200.160.2.3 172.32.0.1 2804::1 ::ffff:200.160.2.3 64:ff9b::c8a0:203",
    Zone.PRIVATE: "10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 fd12::1 fec0::1 2002:a00:1::"
    " 64:ff9b::a00:1 64:ff9b:1::c8a0:203",
    Zone.LOOPBACK: "127.9.9.9 0.0.0.0 :: ::1 [::1] ::ffff:127.0.0.1 ::127.0.0.1 2002:7f00:1::",
    Zone.FORBIDDEN: "169.254.169.254 fd00:ec2::254 100.100.100.200 fe80::1%eth0 224.0.0.1 ff02::1"
    " ::ffff:a9fe:a9fe 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::",
}


@pytest.mark.parametrize("zone", Zone)
def test_an_address_has_its_zone_in_every_spelling(zone):
    assert [address for address in ADDRESSES[zone].split() if zone_of(address) != zone] == []


def test_a_name_has_no_zone():
    with pytest.raises(ValueError, match=r"jornal\.test"):
        zone_of("jornal.test")
