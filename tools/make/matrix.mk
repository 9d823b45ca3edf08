# The tests in tests/matrix, on Debian's kernels in QEMU. The first run downloads those.

.PHONY: matrix
matrix: all workloads
	OFFCPU_BUILD=$(BUILD) $(PYTHON) -B tools/matrix.py $(PYTEST_FLAGS)

# Not part of `make test`: it builds a kernel, and takes hours.
.PHONY: stress-kernel
stress-kernel: all workloads
	@tools/setup.sh test kernel
	OFFCPU_BUILD=$(BUILD) $(PYTHON) -B tools/stress_kernel.py $(STRESS_FLAGS)
