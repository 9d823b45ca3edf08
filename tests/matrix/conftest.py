"""Gives a test that takes `guest` a running guest of each kernel in turn."""

from contextlib import ExitStack
from pathlib import Path

import pytest
from guest import SUPPORTED, Guest
from guests import machine
from guests.kernels import KERNELS


def pytest_addoption(parser):
    parser.addoption("--kernel", action="append", choices=list(KERNELS))
    parser.addoption("--compat", action="store_true", help="all tests as if on Linux 5.15")


def pytest_configure(config):
    config.addinivalue_line("markers", "kernels(*names): run on these, not on all supported ones")
    config.addinivalue_line("markers", "compat: as if on Linux 5.15")


def pytest_generate_tests(metafunc):
    marker = metafunc.definition.get_closest_marker("kernels")
    names = marker.args if marker else SUPPORTED
    # One worker takes all the tests of a kernel, so that it boots once.
    kernels = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in names]
    metafunc.parametrize("guest", kernels, indirect=True)


def pytest_collection_modifyitems(config, items):
    chosen = config.getoption("kernel") or list(KERNELS)
    items[:] = [item for item in items if item.callspec.params["guest"] in chosen]


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """Boots each kernel when it is first wanted, and keeps it until a test brings it down."""
    running = {}
    with ExitStack() as stack:

        def get(name):
            if name not in running or not running[name].is_running:
                scratch = tmp_path_factory.mktemp(name)
                running[name] = stack.enter_context(machine.boot(KERNELS[name], scratch))
            return running[name]

        yield get


@pytest.fixture
def guest(request, machines, tmp_path):
    with Guest(machines(request.param), tmp_path) as guest:
        compat = request.config.getoption("compat") or request.node.get_closest_marker("compat")
        if compat:
            guest.run(f"set -- /run/btf\n{Path(__file__).with_name('compat.sh').read_text()}")
        yield guest
        if compat and guest.machine.is_running:
            guest.run("umount /sys/kernel/btf/vmlinux")
