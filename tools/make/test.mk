# The commands of the README. `make demo` and `make test` install what is missing first.

# Debian's, which sees the python3-* packages whatever else is on PATH.
PYTHON ?= /usr/bin/python3
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
SUBMAKE = $(MAKE) --no-print-directory --jobs $$(nproc)
STAGES ?= all lint unit fuzz matrix e2e

# What `make check` takes of the end-to-end tests: one recording of each kind, and each reader.
QUICK_E2E := $(patsubst %,tests/e2e/test_%.py,command_line record_waits readers_recorded format)

.PHONY: demo test check e2e e2e-quick
demo:
	@tools/setup.sh build
	@$(SUBMAKE) --silent all $(BUILD)/workloads/known
	$(AS_ROOT) $(BUILD)/offcpu record -o $(BUILD)/demo.data -- $(BUILD)/workloads/known chain
	$(BUILD)/offcpu report -i $(BUILD)/demo.data
	$(BUILD)/offcpu why -i $(BUILD)/demo.data --comm request
	$(BUILD)/offcpu flame -i $(BUILD)/demo.data -o $(BUILD)/demo.html
	@echo "Open $(BUILD)/demo.html for the timeline and the flame graph."

test:
	@tools/setup.sh build package lint test
	@MAKE="$(MAKE)" tools/stages.sh $(STAGES)

# For use while working. It installs nothing.
check:
	@MAKE="$(MAKE)" tools/stages.sh all lint-layers unit e2e-quick

# Recording needs root. Only pytest gets it, and it leaves no files of root's in the tree.
# The tests send signals that nohup or a background job would leave ignored.
e2e: static deb $(BUILD)/empty_hooks
e2e-quick: E2E_FILES = $(QUICK_E2E)
e2e e2e-quick: all workloads
	$(AS_ROOT) env --default-signal PATH="$$PATH" HOME="$$HOME" MAKEFLAGS= \
		OFFCPU_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest $(PYTEST_FLAGS) $(E2E_FILES)
