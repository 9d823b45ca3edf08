"""Cgroups that are named as container runtimes name theirs."""

import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from score.cgroups import Cgroup

POD_UID = "6f1c2a9e-41b7-4c1d-9f0a-0b1c2d3e4f50"
DOCKER = "docker-{}.scope"
KUBERNETES = f"kubepods-pod{POD_UID.replace('-', '_')}.slice/cri-containerd-{{}}.scope"


@contextmanager
def container(layout=DOCKER):
    """An empty cgroup, whose `id` is the container's."""
    mounts = subprocess.check_output(["findmnt", "-n", "-t", "cgroup2", "-o", "TARGET"], text=True)
    path, identifier = Path(mounts.split()[0]), secrets.token_hex(32)
    with ExitStack() as made:
        for name in [f"test-{secrets.token_hex(4)}", *layout.format(identifier).split("/")]:
            path /= name
            path.mkdir()
            group = made.enter_context(Cgroup(path))
        group.id = identifier
        yield group
