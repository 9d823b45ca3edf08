"""`offcpu push --format pyroscope`, against a mock that applies the rules of Pyroscope's source.

Those are in pkg/ingester/pyroscope/ingest_handler.go, pkg/og/convert/pprof/profile.go,
api/model/labelset and pkg/validation, at its commit 3fe6a457."""

import gzip
import re
from collections import Counter
from urllib.parse import parse_qsl, urlsplit

import consumers
import pytest
from containers import POD_UID
from receivers import STATES, Mock, answer, push, reported_totals

TYPES = dict(zip(STATES, ["cpu", "runnable", "blocked"]))


class Pprof(consumers.Pprof):
    def run(self, *options):
        return super().run("-symbolize=none", *options)


@pytest.fixture
def ingest(tmp_path):
    """Pushes, and returns the service and the profile of each request."""

    def accepted(index, request):
        url = urlsplit(request.path)
        query = dict(parse_qsl(url.query))
        assert (url.path, query["format"]) == ("/ingest", "pprof")
        assert re.fullmatch(r"[\w./-]+", query["name"], re.ASCII)
        assert 1_700_000_000 == int(query["from"]) < int(query["until"])
        assert "Content-Encoding" not in request.headers
        assert len(gzip.decompress(request.body)) <= 4 << 20
        (tmp_path / f"{index}.pb.gz").write_bytes(request.body)
        profile = Pprof(tmp_path / f"{index}.pb.gz")
        assert len(re.findall(r"^(?: +\d+){5}: ", profile.run("-raw"), re.M)) in range(1, 16_001)
        return query["name"], profile

    def send(path, **settings):
        with Mock(answer(200)) as mock:
            push("--to", mock.url, "--format", " Pyroscope", path, **settings)
        return [accepted(*numbered) for numbered in enumerate(mock.requests)]

    return send


def totals_of(requests):
    merged = Pprof(*(profile.paths[0] for _, profile in requests))
    return {s: sum(value for *_, value in merged.samples(kind)) for s, kind in TYPES.items()}


def test_each_service_gets_its_time_and_labels(recordings, ingest):
    path = recordings / "pod.data"
    requests = ingest(path, OTEL_RESOURCE_ATTRIBUTES="deployment.environment-name=a%2C}")
    assert totals_of(requests) == reported_totals(path)
    services = dict(requests)
    assert len(requests) == 4 and services.keys() == {"shop", "web_1", "first", "second"}
    assert services["web_1"].threads() == {"nginx", "pool-*"}
    [(labels, frames, ns)] = [s for s in services["shop"].samples("task_wait") if s[2]]
    assert (frames, ns) == (["main.serve"], 7 * 10**9)
    assert labels == {
        "host_name": "alpha",
        "container_id": "ab" * 32,
        "k8s_pod_uid": POD_UID,
        "reason": "channel",
        "deployment_environment_name": "a,}",
        "host_arch": "amd64",
    }


def test_awkward_names_and_all_states(recordings, ingest):
    assert totals_of(ingest(recordings / "alpha.data")) == reported_totals(
        recordings / "alpha.data"
    )


def test_large_profile_is_split_into_parts_that_are_not_taken_for_copies(recordings, ingest):
    requests = ingest(recordings / "wide.data")
    starts = Counter(re.search(r"^Time: (.*)", p.run("-raw"), re.M)[1] for _, p in requests)
    assert len(requests) == len(starts) > 1
    assert totals_of(requests) == reported_totals(recordings / "wide.data")
