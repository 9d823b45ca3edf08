"""Builds the OpenTelemetry collector's OTLP receiver from Debian's source, for the tests."""

import fcntl
import hashlib
from pathlib import Path

from guests import CACHE, ROOT, debian, output_of

SOURCE = Path(__file__).with_name("receiver.go")
GO = ROOT / ".cache" / "go" / "bin" / "go"  # from tools/setup.sh; Debian 12's is too old
# Only what the receiver imports. All that the collector's package depends on unpacks to 1.8 GB.
PACKAGES = """
    github-cespare-xxhash-v2 github-felixge-httpsnoop github-foxboron-go-tpm-keyfiles
    github-fsnotify-fsnotify github-go-logr-logr github-go-logr-stdr github-go-viper-mapstructure
    github-gobwas-glob github-golang-protobuf-1-5 github-golang-snappy github-google-go-tpm
    github-hashicorp-go-version github-json-iterator-go github-klauspost-compress
    github-knadh-koanf github-mitchellh-copystructure github-mitchellh-reflectwalk
    github-modern-go-concurrent github-modern-go-reflect2 github-pierrec-lz4 github-rs-cors
    go.uber-multierr go.uber-zap golang-x-crypto golang-x-net golang-x-sys golang-x-text
    google-genproto google-grpc google-protobuf gopkg-yaml.v3 opentelemetry-collector
    opentelemetry-contrib opentelemetry-otel
""".split()


def build(program: Path) -> None:
    print(f"Building the collector's receiver from Debian's source as {program}")
    with debian.scratch_beside(program) as name:
        scratch = Path(name)
        archive = debian.Archive(scratch, "sid", "amd64")
        archive.unpack([f"golang-{package}-dev" for package in PACKAGES], scratch / "root")
        settings = [f"GOPATH={scratch}/root/usr/share/gocode", f"GOCACHE={scratch}/cache"]
        settings += ["GO111MODULE=off", "GOTOOLCHAIN=local", "CGO_ENABLED=0", "GOGC=400"]
        # It need not be fast or debuggable, and so it is built much sooner.
        flags = ["-gcflags=all=-N -l -dwarf=false", "-ldflags=-s -w"]
        output_of("env", *settings, GO, "build", *flags, "-o", scratch / "receiver", SOURCE)
        (scratch / "receiver").rename(program)


def receiver() -> Path:
    """The program, which is built the first time."""
    program = CACHE / f"otlp-receiver-{hashlib.sha256(SOURCE.read_bytes()).hexdigest()[:8]}"
    # Tests that run side by side wait for the first one's build.
    with SOURCE.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            build(program)
    return program
