"""The guard as a pure function. The resolver is a stand-in, and nothing is dialled."""

import asyncio

import pytest

from security.errors import Refusal
from security.guards import addresses

PUBLIC = "93.184.216.34"
NAMES = {"inside.example": ["10.0.0.5"], "mixed.example": [PUBLIC, "127.0.0.1"], "six.example": ["::ffff:10.0.0.5"]}


def vet(url, domains=(), private=(), asked=None):
    async def resolve(host, port):
        if asked is not None:
            asked.append(host)
        return NAMES.get(host, [PUBLIC])

    parsed = addresses.parse(url)
    return asyncio.run(addresses.vet(parsed.raw_host, parsed.port, domains, private, resolve))


@pytest.mark.parametrize(
    "host",
    [
        *["127.0.0.1", "127.1", "2130706433", "0x7f000001", "0177.0.0.1", "0", "0.0.0.0", "127.0.0.1.", "①②⑦.0.0.1"],
        *["localhost", "LOCALHOST.", "a.localhost", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1"],
        *["100.64.0.1", "198.18.0.1", "192.0.0.8", "224.0.0.1", "240.0.0.1", "255.255.255.255"],
        *["[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[fec0::1]", "[ff02::1]", "[::ffff:127.0.0.1]", "[::127.0.0.1]"],
        *["[64:ff9b::a00:1]", "[64:ff9b:1::1]", "[2002:7f00:1::]", "[2001::1]", "[2001:db8::1]", *NAMES],
    ],
)
def test_what_is_not_global_is_refused_in_any_spelling(host):
    with pytest.raises(addresses.Blocked, match="not on the public web"):
        vet(f"http://{host}/")


@pytest.mark.parametrize("host", ["example.org", "bücher.example", PUBLIC, "[2606:4700::1111]", "[64:ff9b::808:808]"])
def test_the_public_web_passes(host):
    assert len(vet(f"https://{host}:8443/a?b#c")) == 1


@pytest.mark.parametrize(
    "url",
    [
        *["file:///etc/hosts", "chrome://settings", "chrome-extension://a/b", "ftp://example.org", "javascript:1"],
        *["", "http://", "http://a:99999", "http://[::1", "http://example.org@other.example", "http://a/" + "a" * 8000],
    ],
)
def test_only_plain_web_urls_are_taken(url):
    with pytest.raises(Refusal, match="URL"):
        addresses.parse(url)


def test_a_listed_private_host_passes_on_its_port_alone():
    assert vet("http://inside.example:8080", private=["Inside.example:8080"]) == ["10.0.0.5"]
    assert vet("http://[::1]:8080", private=["[::1]:8080"]) == ["::1"]
    for entry in ["inside.example:8081", "inside.example", "other.example:8080", "::", ""]:
        with pytest.raises(addresses.Blocked):
            vet("http://inside.example:8080", private=[entry])


@pytest.mark.parametrize("entry", ["example.org", "*.example.org", "https://Example.ORG/"])
def test_an_allowlist_admits_subdomains_and_looks_up_nothing_else(entry):
    asked = []
    for host in ["example.org", "docs.example.org."]:
        assert vet(f"https://{host}", [entry], asked=asked) == [PUBLIC]
    for host in ["notexample.org", "example.org.other.example", PUBLIC]:
        with pytest.raises(addresses.Blocked, match="not among the domains"):
            vet(f"https://{host}", [entry], asked=asked)
    assert asked == ["example.org", "docs.example.org"]
