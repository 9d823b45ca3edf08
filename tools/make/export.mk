# The messages of the pprof export, and the program that writes the export tests' recordings.

GENERATED += $(BUILD)/generated/pprof.pb-c.h $(BUILD)/generated/pprof.pb-c.c

$(BUILD)/generated/%.pb-c.h $(BUILD)/generated/%.pb-c.c: src/output/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

workloads: $(BUILD)/export_recordings
$(BUILD)/export_recordings: tests/e2e/export_recordings.c tests/unit/synthetic.c \
		$(filter $(BUILD)/src/base/% $(BUILD)/src/runtime/% $(BUILD)/src/store/%,$(OBJECTS))
	$(CC) $(ALL_CPPFLAGS) -Itests/unit $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
