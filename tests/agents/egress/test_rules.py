"""The checks that need no server."""

import base64
import gzip
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from agents.config.connections import ConnectionSettings
from agents.config.hosts import Host, Pattern
from agents.egress import addresses, allowed, reads
from agents.egress.policy import route_through
from agents.egress.scrubbing import Scrubber
from agents.egress.targets import AS_SENT, Route, Target
from router.failures import Refused
from router.text.secret_forms import spellings
from tests.agents.egress.sites import KEY

API = ConnectionSettings(
    url="https://api.test/api/v1", read=["POST /api/v1/query", "POST /api/v1/*/search"], exclude=["/api/v1/*/tokens"]
)


def route(path):
    return route_through("api", API, Target.parse(f"https://api.test{path}", AS_SENT))


def test_a_host_has_one_spelling_or_is_refused():
    assert Host.parse("Docs.Example.COM.:8443") == ("docs.example.com", 8443)
    assert str(Host.parse("[0:0::1]:80")) == "[::1]:80"
    bad = ["", "a\0.example.com", "a%2eexample.com", "a b", "a..b", "u@a.test", "a.test/x", "a.test:0", "a.test:65536"]
    for text in [
        *bad,
        "0x7f.1",
        "2130706433",
        "127.1",
        "\u212a.test",
        "a.test\n",
        "[a.test]",
        "[abc]",
        "a." * 130 + "b",
    ]:
        with pytest.raises(ValueError, match="is not a host"):
            Host.parse(text)


def test_a_wildcard_matches_whole_labels_on_the_default_port():
    pattern = Pattern.parse("*.example.com")
    names = ["a.example.com", "a.b.example.com", "example.com", "badexample.com", "a.example.com.other.test"]
    assert [name for name in names if pattern.matches(Host(name, 443), "https")] == names[:2]
    assert not pattern.matches(Host("a.example.com", 22), "https")
    for text in ("*", "*.com", "a.*.com", "*.10.0.0.1"):
        with pytest.raises(ValueError):
            Pattern.parse(text)


def test_only_public_addresses_count_as_public_however_they_are_wrapped():
    private = ["127.0.0.1", "10.0.0.1", "100.64.0.1", "0.0.0.0", "::1", "::", "fc00::1", "::ffff:100.64.0.1"]
    private += ["64:ff9b::7f00:1", "2002:7f00:1::", "::127.0.0.1", "fec0::1"]
    special = ["169.254.169.254", "::ffff:169.254.169.254", "fe80::1", "224.0.0.1", "ff0e::1", "fd00:ec2::254"]
    assert not any(map(addresses.is_public, private + special))
    assert [address for address in private + special if addresses.is_special(address)] == special
    assert all(map(addresses.is_public, ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"]))
    with pytest.raises(Refused, match="metadata"):
        addresses.check("named.test", special[0], public_only=False)


def test_no_address_or_local_name_can_be_allowed_from_chat():
    assert allowed.checked(" Docs.Example.com:443") == "docs.example.com"
    for text in ("127.0.0.1", "[::1]", "localhost", "intranet", "https://docs.example.com"):
        with pytest.raises(Refused):
            allowed.checked(text)


def test_a_path_that_could_leave_the_prefix_is_refused():
    tails = ["/../x", "/%2e%2e/x", "/..%2fx", "/%252e%252e/x", "//x", "/x\\y", "/..;/x", "/%00", "/%c0%ae", "/.. /x"]
    outside = ["/api/v10", "/api", "/api%2fv1/x", "/API/v1", "/api/v1/me/tokens/1", "/api/v1/me%2fTokens"]
    for path in [*(f"/api/v1{tail}" for tail in tails), *outside, "/api/v1/a%2fb/tokens"]:
        with pytest.raises(Refused):
            route(path)
    for path in ("/api/v1", "/api/v1/", "/api/v1/@scope%2fname", "/api/v1/.well-known?a=..//%25"):
        assert route(path).target.path_and_query == path


def test_only_gets_and_the_listed_requests_count_as_reads():
    def passes(method, path, body=b""):
        return reads.only_reads(route(f"/api/v1{path}"), method, body)

    assert passes("GET", "/x?payment_method=card") and passes("HEAD", "/x")
    assert passes("POST", "/query", b"query=up") and passes("POST", "/logs/search")
    assert not any(passes(method, "/query") for method in ("PUT", "DELETE", "TRACE", "OPTIONS"))
    assert not any(passes("POST", path) for path in ("/query/delete", "/query2", "/a/b/search", "/a%2fb/search"))
    assert not (passes("GET", "/x", b"data") or passes("GET", "/x?%5Fmethod=DELETE"))
    assert not (passes("POST", "/query", b"a=1&_method=PUT") or passes("POST", "/query", b'{"_method": "PUT"}'))


def test_only_gits_own_lines_pass_as_a_fetch():
    def passes(body, path="/x.git/git-upload-pack"):
        return reads.only_reads(Route(Target.parse(f"https://docs.test{path}")), "POST", body, git_servers)

    git_servers = {"https://docs.test/x.git/git-upload-pack"}
    fetch = b"0032want " + b"a" * 40 + b"\n00000009done\n"
    assert passes(fetch) and passes(gzip.compress(fetch))
    others = [b"", b"the customer list", b"0015the customer list", fetch + b"x", gzip.compress(fetch) + b"more"]
    assert not any(map(passes, others)) and not passes(fetch, "/x.git/git-receive-pack")


@given(st.lists(st.integers(0, 120), max_size=6))
def test_a_secret_is_removed_wherever_the_chunks_end(cuts):
    data, scrubber = f"a {KEY} b\n{KEY.replace('/', chr(92) + '/')}{KEY} k3y".encode(), Scrubber([KEY, f"Bearer {KEY}"])
    ends = [0, *sorted(cuts), len(data)]
    passed = b"".join(scrubber.feed(data[start:end]) for start, end in pairwise(ends))
    assert passed + scrubber.finish() == b"a [redacted] b\n[redacted][redacted] k3y"


@given(st.text('aZ0_.-~/+=% "é', min_size=4).filter(lambda secret: len(secret.strip()) >= 4))
def test_every_spelling_of_any_secret_is_removed(secret):
    assert all(b"[redacted]" in Scrubber([secret]).whole(form.encode()) for form in spellings([secret]))


def test_a_connections_credentials_are_secrets_and_its_other_headers_are_not():
    basic = base64.b64encode(f"bot:{KEY}".encode()).decode()
    headers = {
        "Authorization": f"Basic {basic}",
        "Accept": "application/vnd.example+json",
        "X-Scope-OrgID": "production",
    }
    assert set(ConnectionSettings(url="https://api.test", headers=headers).secrets) == {
        *(f"Basic {basic}", basic, f"bot:{KEY}", KEY)
    }


def test_a_wrong_connection_is_refused_with_its_cause():
    for keys, cause in (
        ({"url": "https://me:pw@api.test"}, "Credentials go in"),
        ({"url": "https://api.test/a/../b"}, "segment"),
        ({"read": ["/api/query"]}, "a method and a path"),
        ({"read": ["POST /query"]}, "include the prefix"),
        ({"headers": {"Host": "other.test"}}, "cannot be set"),
        ({"headers": {"X-Token": "abc"}}, "cannot be hidden"),
    ):
        with pytest.raises(ValidationError, match=cause):
            ConnectionSettings(**{"url": "https://api.test/api"} | keys)
