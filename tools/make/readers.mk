# The recordings of the readers' tests, and their benchmark: `make bench-readers ARGS=--help`.

STORE_OBJECTS = $(filter $(BUILD)/src/base/% $(BUILD)/src/runtime/% $(BUILD)/src/store/%,$(OBJECTS))

workloads: $(BUILD)/reader_recordings $(BUILD)/many_waits

$(BUILD)/reader_recordings: tests/e2e/reader_recordings.c tests/unit/synthetic.c $(STORE_OBJECTS)
	$(CC) $(ALL_CPPFLAGS) -Itests/unit $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/many_waits: tools/bench/many_waits.c $(STORE_OBJECTS)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

.PHONY: bench-readers
bench-readers: all $(BUILD)/many_waits
	@env PYTHONPATH=tools OFFCPU_BUILD=$(abspath $(BUILD)) $(PYTHON) -B -m bench.readers $(ARGS)
