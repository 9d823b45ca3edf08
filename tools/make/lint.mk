# `make lint` checks the whole tree; `make lint ONLY='src/store tests/e2e/test_dump.py'` only
# the files whose paths start so. `make format` rewrites the same files in the project's layout.

LINTED := $(sort $(shell find .ci bpf packaging src tests tools vmlinux -type f 2>/dev/null) \
	    $(wildcard *.mjs))
LINTED := $(if $(ONLY),$(filter $(addsuffix %,$(ONLY)),$(LINTED)),$(LINTED))
LINTED_C := $(filter %.c %.h %.cc %.cpp,$(LINTED))
LINTED_PYTHON := $(filter %.py,$(LINTED))
LINTED_SHELL := $(filter %.sh %.bash .ci/run,$(LINTED))
LINTED_JS := $(filter %.js %.mjs,$(LINTED))
TIDY_STAMPS := $(patsubst %,$(BUILD)/lint/%.tidy,$(filter %.c,$(LINTED)))

TIDY_FLAGS = $(ALL_CPPFLAGS) -Itests/unit -std=gnu11 $(WARNINGS) $(TIDY_MODEL)
TIDY_MODEL := -include tools/analyzer_model.h
$(BUILD)/lint/src/base/error.c.tidy: TIDY_MODEL :=
$(BUILD)/lint/%.bpf.c.tidy: TIDY_FLAGS = $(BPF_CFLAGS)
# Workloads are built by gcc alone, with its attributes and none of the project's flags.
$(BUILD)/lint/tests/workloads/%: TIDY_FLAGS = -Wall -Wno-unknown-attributes

.SECONDEXPANSION:
$(BUILD)/lint/%.tidy: % .clang-tidy | $$(GENERATED)
	@mkdir -p $(@D)
	@echo "clang-tidy $<"
	@$(CLANG) $(TIDY_FLAGS) -w -MM -MP -MT $@ -MF $@.d $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) >$@.log 2>&1 || \
		{ grep -A2 'error:' $@.log; echo "The analyzer's paths are in $@.log"; exit 1; }
	@touch $@

LINTS := lint-format lint-layers lint-python lint-shell lint-js lint-tidy
.PHONY: lint format $(LINTS)
lint: $(LINTS)

lint-tidy: $(TIDY_STAMPS)

lint-format:
	@$(if $(LINTED_C),clang-format --dry-run --Werror $(LINTED_C))

lint-layers:
	@$(PYTHON) tools/check_layers.py

lint-python:
	@$(if $(LINTED_PYTHON),$(PYTHON) -m black --quiet --check --diff $(LINTED_PYTHON))
	@$(if $(LINTED_PYTHON),$(PYTHON) -m flake8 $(LINTED_PYTHON))
	@$(if $(filter tools/%,$(LINTED_PYTHON)),$(PYTHON) -m mypy $(filter tools/%,$(LINTED_PYTHON)))

lint-shell:
	@$(if $(LINTED_SHELL),shellcheck $(LINTED_SHELL))

lint-js:
	@$(if $(LINTED_JS),node_modules/.bin/eslint --max-warnings 0 $(LINTED_JS))
	@$(if $(filter src/%,$(LINTED_JS)),node_modules/.bin/tsc)

format:
	@$(if $(LINTED_C),clang-format -i $(LINTED_C))
	@$(if $(LINTED_PYTHON),$(PYTHON) -m black --quiet $(LINTED_PYTHON))

-include $(wildcard $(TIDY_STAMPS:=.d))
