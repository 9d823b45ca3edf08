"""`offcpu push` with a receiver that fails, and with wrong settings."""

import shutil
import threading
import time
from email.utils import formatdate

import pytest
from harness import TIMEOUT_S, wait_until
from receivers import PATH, Follower, Mock, answer, forward_to, hang_up, push, reported_totals

TOKEN = "s3cr3t-t0ken"


def text_field(number, text):
    return bytes([number << 3 | 2, len(text)]) + text


def partial_success(rejected, message):
    return answer(200, text_field(1, bytes([1 << 3, rejected]) + text_field(2, message)))


@pytest.fixture
def beta(recordings):
    return recordings / "beta.data"


@pytest.fixture
def folder(recordings, tmp_path):
    (tmp_path / "queue").mkdir()
    for name in "series.data.000001", "series.data.000002":
        shutil.copy(recordings / name, tmp_path / "queue")
    return tmp_path / "queue"


@pytest.mark.parametrize(
    "fault", [*map(answer, (429, 502, 503, 504)), hang_up], ids=[429, 502, 503, 504, "hang-up"]
)
def test_passing_fault_is_retried(fault, beta, collector):
    with Mock(fault, forward_to(collector)) as mock:
        assert "Trying again" in push("--to", mock.url, beta)
    assert collector.received().totals() == reported_totals(beta)


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_obeyed(as_date, beta):
    def throttle(request):
        return 429, {"Retry-After": formatdate(time.time() + 2, usegmt=True) if as_date else 1}, b""

    with Mock(throttle, answer(200)) as mock:
        push("--to", mock.url, beta)
    assert mock.requests[1].arrival - mock.requests[0].arrival >= 1


def test_without_follow_it_backs_off_and_gives_up(folder):
    with Mock(answer(503)) as mock:
        assert "Try again later" in push("--to", mock.url, folder, status=1)
        times = [request.arrival for request in mock.requests]
        assert len(times) == 5
        assert all(times[i + 1] - times[i] >= 0.25 * 2**i for i in range(4))

        mock.script = [answer(429, **{"Retry-After": 600}), answer(200)]
        assert "Try again later" in push("--to", mock.url, folder, status=1)
        assert "2 files sent" in push("--to", mock.url, folder)


def test_request_that_times_out_is_sent_again(beta, collector, tmp_path):
    over = threading.Event()

    def stall(request):
        over.wait(TIMEOUT_S)

    with Mock(stall, answer(200)) as mock:
        log = push("--to", mock.url, beta, OTEL_EXPORTER_OTLP_TIMEOUT=1000)
        over.set()
    assert "timed out" in log and mock.requests[0].body == mock.requests[-1].body


def test_stop_waits_for_the_answer_on_its_way(folder, tmp_path):
    asked = threading.Event()

    def slowly(request):
        asked.wait(TIMEOUT_S)
        time.sleep(1.2)  # libcurl looks for a stop once a second
        return 200, {}, b""

    with Mock(slowly, answer(200)) as mock:
        with Follower(tmp_path / "log", "--to", mock.url, folder) as follower:
            wait_until(lambda: mock.requests)
            follower.process.terminate()
            asked.set()
            assert "1 file sent" in follower.stop()
        assert "1 file sent" in push("--to", mock.url, folder)
    assert len({request.body for request in mock.requests}) == len(mock.requests) == 2


@pytest.mark.parametrize("status", [400, 413, 500])
def test_refused_file_is_passed_over_until_the_next_run(status, folder):
    with Mock(answer(status, text_field(2, b"too old\x1b[2J")), answer(200)) as mock:
        log = push("--to", mock.url, folder, status=1)
        assert f"series.data.000001: HTTP status {status}: too old\\x1b[2J" in log
        assert "1 file sent, 1 refused" in log and len(mock.requests) == 2
        assert push("--to", mock.url, folder).endswith("1 file sent\n")
    assert mock.requests[2].body == mock.requests[0].body


def test_refused_file_that_is_deleted_is_counted(folder, tmp_path):
    with Mock(answer(500), answer(200)) as mock:
        with Follower(tmp_path / "log", "--to", mock.url, folder) as follower:
            follower.wait_for("sent " + str(folder / "series.data.000002"))
            (folder / "series.data.000001").unlink()
            follower.wait_for("has been deleted")
            assert "1 deleted unsent" in follower.stop()


@pytest.mark.parametrize("has_own_list", [False, True])
def test_each_selection_and_tenant_has_its_own_account(has_own_list, folder, tmp_path):
    def sent(*filters, headers=""):
        own = ["--sent-list", tmp_path / "list"] if has_own_list else []
        log = push("--to", mock.url, *own, *filters, folder, OTEL_EXPORTER_OTLP_HEADERS=headers)
        return log.splitlines()[-1].removeprefix("offcpu: ")

    with Mock(answer(200)) as mock:
        for expected in "2 files sent", "0 files sent":
            assert sent("--state", "on-cpu") == expected
            assert sent("--comm", "server", "--comm", "client") == expected
            assert sent() == expected
            assert sent(headers="X-Scope-OrgID=other") == expected
        assert sent("--comm", "client", "--comm", "server") == "0 files sent"
        assert sent(headers=f"Authorization={TOKEN},x-scope-orgid=other") == "0 files sent"


def test_unreadable_file_is_sent_once_it_can_be_read(folder, tmp_path):
    late = (folder / "series.data.000002").rename(tmp_path / "late")
    late.chmod(0)
    with Mock(answer(200)) as mock:
        # Only after the start, when root has given up its right to open any file.
        with Follower(tmp_path / "log", "--to", mock.url, folder) as follower:
            late = late.rename(folder / "series.data.000002")
            follower.wait_for("permission denied")
            late.chmod(0o600)
            follower.wait_for(f"sent {late}")
            assert follower.stop().endswith("offcpu: 2 files sent\n")
    assert len(mock.requests) == 2


def test_partial_success_is_reported_and_never_retried(folder):
    with Mock(partial_success(2, b"over quota"), partial_success(0, b"slow down")) as mock:
        log = push("--to", mock.url, folder, status=1)
        assert "rejected 2 of the profiles" in log and "over quota" in log
        assert "warning from the receiver" in log and "1 file sent, 1 partly refused" in log
        assert "0 files sent" in push("--to", mock.url, folder)
    assert len(mock.requests) == 2


@pytest.mark.parametrize(
    "reply, advice",
    [
        (answer(401), "check the token"),
        (answer(404), "profiles pipeline"),
        (answer(307, Location="/elsewhere"), "redirections are not followed"),
        (answer(200, b"<html>", **{"Content-Type": "text/html"}), "a web page"),
    ],
)
def test_wrong_settings_end_even_follow_and_lose_nothing(reply, advice, folder):
    with Mock(reply, answer(200)) as mock:
        assert advice in push("--to", mock.url, "--follow", folder, status=1)
        assert len(mock.requests) == 1
        assert "2 files sent" in push("--to", mock.url, folder)


@pytest.mark.parametrize(
    "name, path, expected",
    [
        ("ENDPOINT", "/base/", "/base" + PATH),
        ("ENDPOINT", PATH, PATH),
        ("PROFILES_ENDPOINT", "/exact", "/exact"),
    ],
)
def test_address_from_the_environment(name, path, expected, beta):
    with Mock(answer(200)) as mock, Mock(answer(200)) as other:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": other.url, "http_proxy": other.url}
        settings[f"OTEL_EXPORTER_OTLP_{name}"] = f" {mock.url.upper()}{path}\r"
        push(beta, **settings)
    assert [request.path for request in mock.requests] == [expected] and not other.requests


def test_headers_and_no_compression(beta, collector):
    with Mock(forward_to(collector)) as mock:
        push(
            *("--to", mock.url, beta),
            OTEL_EXPORTER_OTLP_HEADERS="unused=1",
            OTEL_EXPORTER_OTLP_PROFILES_HEADERS=f"Authorization=Basic%20{TOKEN}==, X-Tenant = a b",
            OTEL_EXPORTER_OTLP_COMPRESSION="None",
        )
    headers = mock.requests[0].headers
    assert (headers["Authorization"], headers["X-Tenant"]) == (f"Basic {TOKEN}==", "a b")
    assert "unused" not in headers and "Content-Encoding" not in headers
    assert collector.received().totals() == reported_totals(beta)


def test_no_message_or_file_repeats_a_secret(folder):
    def echo(request):
        said = f"{request.path} {request.headers['X-Key']} pass-{TOKEN}".encode()
        return 401, {"Content-Type": "text/plain"}, said

    with Mock(echo) as mock:
        url = mock.url.replace("//", f"//me:pass-{TOKEN}@") + f"?key=query-{TOKEN}"
        headers = f"X-Part=header-,X-Key=Bearer header-{TOKEN}"
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": url, "OTEL_EXPORTER_OTLP_HEADERS": headers}
        log = push(folder, status=1, **settings)
        assert f"{mock.url}{PATH}: HTTP status 401: {PATH}?key=***" in log
        log += push("--to", url, folder, status=2)
    [request] = mock.requests
    assert TOKEN in request.path and request.headers["Authorization"].startswith("Basic ")
    assert TOKEN not in log + "".join(path.read_text() for path in folder.glob(".offcpu-*"))


@pytest.mark.parametrize(
    "name, value, message",
    [
        ("ENDPOINT", "", "there is no default address"),
        ("ENDPOINT", f"{TOKEN}@127.0.0.1:1", "must begin with http://"),
        ("ENDPOINT", f"http://{TOKEN}@127.0.0.1:port", "not an address"),
        ("HEADERS", f"Bearer {TOKEN}", "item 1 is not KEY=VALUE"),
        ("HEADERS", f"Authorization: Basic {TOKEN}=", "item 1 is not KEY=VALUE"),
        ("HEADERS", f"Basic {TOKEN}=a", "not a header's name"),
        ("HEADERS", f"a=b,c={TOKEN}%0d%0aHost: x", "item 2 holds a control character"),
        ("PROTOCOL", "grpc", "only http/protobuf"),
        ("COMPRESSION", "zstd", "neither gzip nor none"),
        ("TIMEOUT", "soon", "OTEL_EXPORTER_OTLP_TIMEOUT"),
        ("CLIENT_KEY", TOKEN, "needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE"),
    ],
)
def test_wrong_variable(name, value, message, beta):
    with Mock(answer(200)) as mock:
        settings = {"OTEL_EXPORTER_OTLP_ENDPOINT": mock.url, f"OTEL_EXPORTER_OTLP_{name}": value}
        log = push(beta, status=2, **settings)
    assert message in log and TOKEN not in log and not mock.requests


def test_wrong_operands(beta, folder):
    with Mock(answer(200)) as mock:
        to = "--to", mock.url
        assert "name a recording" in push(*to, status=2)
        assert "needs the folder" in push(*to, "--follow", beta, status=2)
        assert "for one file" in push(*to, "--time", "1,2", folder, status=2)
        assert "otlp or pyroscope" in push(*to, "--format", "pprof", beta, status=2)
        assert "no such file" in push(*to, beta, folder / "absent", status=1)
    assert not mock.requests
