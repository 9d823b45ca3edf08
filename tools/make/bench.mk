# The speed benchmark and the soak. Options go in ARGS: `make bench ARGS=--help`.

RUN_TOOL = $(AS_ROOT) env PYTHONPATH=tools OFFCPU_BUILD=$(abspath $(BUILD)) $(PYTHON) -B

$(BUILD)/empty_hooks: tools/bench/empty_hooks.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -o $@ $< -lbpf

.PHONY: bench soak bench-programs
bench-programs:
	@tools/setup.sh build bench >&2
	@$(SUBMAKE) --silent all workloads $(BUILD)/empty_hooks >&2

bench: bench-programs
	@$(RUN_TOOL) -m bench $(ARGS)

soak: bench-programs
	@$(RUN_TOOL) tools/soak.py $(ARGS)
