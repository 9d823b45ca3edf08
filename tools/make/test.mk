# The two commands of the README, `make demo` and `make test`. Both install what is missing first.

# Debian's, which sees the python3-* packages whatever else is on PATH.
PYTHON ?= /usr/bin/python3
AS_ROOT := $(if $(filter 0,$(shell id -u)),,sudo)
SUBMAKE = $(MAKE) --no-print-directory --jobs $$(nproc)
STAGES ?= all lint unit fuzz matrix e2e

.PHONY: demo test e2e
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

# Recording needs root. Only pytest gets it, and it leaves no files of root's in the tree.
# The tests send signals that nohup or a background job would leave ignored.
e2e: all workloads static deb $(BUILD)/empty_hooks
	$(AS_ROOT) env --default-signal PATH="$$PATH" HOME="$$HOME" MAKEFLAGS= \
		OFFCPU_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m pytest $(PYTEST_FLAGS)
