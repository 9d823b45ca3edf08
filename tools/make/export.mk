# The messages of pprof and OTLP, and the program that writes the export tests' recordings.

GENERATED += $(addprefix $(BUILD)/generated/,pprof.pb-c.h pprof.pb-c.c otlp.pb-c.h otlp.pb-c.c)

$(BUILD)/generated/%.pb-c.h $(BUILD)/generated/%.pb-c.c: src/output/export/profiles/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

workloads: $(BUILD)/export_recordings
$(BUILD)/export_recordings: tests/e2e/export_recordings.c tests/unit/synthetic.c \
		$(filter $(BUILD)/src/base/% $(BUILD)/src/runtime/% $(BUILD)/src/store/%,$(OBJECTS))
	$(CC) $(ALL_CPPFLAGS) -Itests/unit $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
