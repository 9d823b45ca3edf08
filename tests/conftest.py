"""What the tests on this machine and those in guests share."""

import pytest
from harness import MS, Target, workload

# pytest takes plugins only from a conftest.py that it finds before collecting.
pytest_plugins = ["export_fixtures", "picture_fixtures"]


@pytest.fixture
def stalled_ns():
    """A function that tells how long the machine has stood still during the test. That is mostly 0.

    A stall lengthens whatever a thread was doing, and no sample is taken in it. The answer is at
    most `most_ns`, which has to leave the test's bound tight enough to catch a fault."""
    with Target(workload("stalls")) as witness:

        def so_far(most_ns=400 * MS):
            witness.go()
            ns = int(witness.process.stdout.readline())
            print(f"the machine stood still for {ns // MS} ms; {most_ns // MS} ms are allowed for")
            return min(ns, most_ns)

        yield so_far
