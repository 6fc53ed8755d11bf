"""The network policies allow what the Ambit policy does, as `ambit test` decides it."""

import ipaddress
import itertools
import random

import pytest

RANGES = ["10.0.0.0/8", "10.1.0.0/16", "10.1.2.3/32", "10.2.0.0/16", "0.0.0.0/0", "2001:db8::/32",
          "2001:db8:1::/48", "::/0"]
ADDRESSES = ["10.0.0.1", "10.1.0.1", "10.1.2.3", "10.2.0.1", "192.0.2.1", "2001:db8::1",
             "2001:db8:1::1", "2001:db9::1"]


def target(text):
    return f"[{text}]" if ":" in text else text


def allows(egress, address, port, protocol):
    def holds(cidr):
        return ipaddress.ip_address(address) in ipaddress.ip_network(cidr)

    for rule in egress:
        (peer,), (ports,) = rule["to"], rule["ports"]
        block = peer["ipBlock"]
        if (holds(block["cidr"]) and not any(map(holds, block.get("except", [])))
                and ports["protocol"] == protocol.upper()
                and ports["port"] <= port <= ports.get("endPort", ports["port"])):
            return True
    return False


@pytest.mark.parametrize("seed", range(5))
def test_address_rules(ambit, export, seed):
    chance = random.Random(seed)
    rules = "network direct\n"
    for keyword in ["connect"] * 5 + ["deny connect"] * 4:
        low = chance.randint(1, 5)
        ports = f":{low}-{chance.randint(low + 1, 6)}"
        if keyword != "connect" and chance.random() < 0.2:
            ports = ""
        protocol = chance.choice(["", "", "tcp", "udp"])
        rules += f"{keyword} {target(chance.choice(RANGES))}{ports} {protocol}\n"
    egress = export("kubernetes", rules).objects["NetworkPolicy"]["spec"]["egress"]

    verdicts = {case: allows(egress, *case)
                for case in itertools.product(ADDRESSES, range(1, 8), ["tcp", "udp"])}
    assert set(verdicts.values()) == {True, False}
    for (address, port, protocol), allowed in verdicts.items():
        rules += f"expect {'allow' if allowed else 'deny'} connect {target(address)}:{port} " \
                 f"{protocol}\n"
    judged = ambit.spawn(ambit.programs / "ambit", "test", ambit.policy(rules)).finish()
    assert judged.returncode == 0


def test_without_rules_nothing_passes(export):
    objects = export("kubernetes", "connect api.example.com").objects
    labels = objects["Job"]["spec"]["template"]["metadata"]["labels"]
    assert objects["NetworkPolicy"]["spec"] == {
        "podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress", "Egress"],
        "ingress": [], "egress": []}
    assert "CiliumNetworkPolicy" not in objects


def test_cilium_names(export):
    rules = """
connect api.example.com, *.cdn.example.com, git.example.com:20-30, gone.example.org
deny connect git.example.com:22, *.example.org, 169.254.0.0/16
"""
    spec = export("kubernetes", rules, options=["--cilium"]).objects["CiliumNetworkPolicy"]["spec"]
    lookups, *names = spec["egress"]

    def ports(low, high=None):
        end = {"endPort": high} if high else {}
        return {"ports": [{"port": str(low), "protocol": "TCP", **end}]}

    assert names == [
        {"toFQDNs": [{"matchName": "api.example.com"}],
         "toPorts": [{**ports(443), "serverNames": ["api.example.com"]}]},
        {"toFQDNs": [{"matchName": "git.example.com"}], "toPorts": [ports(20, 21), ports(23, 30)]},
        {"toFQDNs": [{"matchPattern": "*.cdn.example.com"}], "toPorts": [ports(443)]},
    ]
    assert lookups["toPorts"][0]["rules"]["dns"] == [rule["toFQDNs"][0] for rule in names]
    assert spec["egressDeny"] == [{"toCIDR": ["169.254.0.0/16"], "toPorts": [ports(1, 65535)]}]


def test_cilium_with_no_name_to_allow(export):
    made = export("kubernetes", "connect a.example.com\ndeny connect a.example.com",
                  options=["--cilium"])
    assert list(made.objects) == ["NetworkPolicy", "Job"]
