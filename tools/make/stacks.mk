# The ELF fuzzer damages a real program. Each of its runs parses one, so it does fewer.

$(BUILD)/fuzz/fuzz_elf: | $(BUILD)/workloads/known
fuzz-elf: FUZZ_RUNS = 3000

# Whole and named stacks beside offcputime and perf: `make bench-stacks ARGS=--help`.
.PHONY: bench-stacks
bench-stacks: bench-programs
	@$(RUN_TOOL) -m stack_quality $(ARGS)
