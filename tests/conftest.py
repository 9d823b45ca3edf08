"""What the tests on this machine and those in guests share."""

import pytest
from harness import Target, workload

# pytest takes plugins only from a conftest.py that it finds before collecting.
pytest_plugins = ["export_fixtures", "picture_fixtures"]


@pytest.fixture
def stalled_ns():
    """A function that tells how long the machine has stood still during the test. That is mostly 0.

    A stall lengthens whatever a thread was doing, and no sample is taken in it."""
    with Target(workload("stalls")) as witness:

        def so_far():
            witness.go()
            return int(witness.process.stdout.readline())

        yield so_far
