# Before the first compiler error, says how to install what the build lacks.

$(BPF_NAMES:%=$(BUILD)/bpf/%.debug.o) $(GENERATED) $(GENERATOR_OBJECTS): | $(BUILD)/prerequisites

$(BUILD)/prerequisites: Makefile
	@mkdir -p $(@D)
	@{ $(CLANG) --version && $(BPFTOOL) version && protoc-c --version && \
	   echo 'int main(void) { return 0; }' | \
	   $(CC) $(ALL_CFLAGS) $(LDFLAGS) -x c -o $@ - -x none $(LIBS); } >/dev/null || \
	 { echo "make: this machine lacks what offcpu is built with."; \
	   echo "On Debian, this installs it:  tools/setup.sh build"; \
	   echo "Elsewhere, see the [build] section of tools/packages.txt."; exit 1; } >&2
