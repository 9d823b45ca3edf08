# Programs with known answers, built as distributions build theirs: without frame pointers.

WORKLOADS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/workloads/*.c))

$(WORKLOADS): $(BUILD)/%: tests/%.c $(wildcard tests/workloads/*.h)
	@mkdir -p $(@D)
	$(CC) -O2 -g -fomit-frame-pointer -pthread -Wall -o $@ $<

.PHONY: workloads
workloads: $(WORKLOADS)
