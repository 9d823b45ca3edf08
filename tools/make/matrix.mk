# The tests in tests/matrix, on Debian's kernels in QEMU. The first run downloads those.

.PHONY: matrix
matrix: all workloads
	OFFCPU_BUILD=$(BUILD) $(PYTHON) -B tools/matrix.py $(PYTEST_FLAGS)
