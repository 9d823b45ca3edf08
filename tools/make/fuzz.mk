# Fuzzing: one libFuzzer program for each tests/fuzz/fuzz_*.c, under ASan and UBSan.
#
#   make fuzz                                  a short pass over all, the same each time
#   make fuzz-recording FUZZ_RUNS=10000000     a long one over tests/fuzz/fuzz_recording.c
#
# Files in tests/fuzz/corpus/NAME/ are first inputs, and tests/fuzz/NAME.dict lists tokens; both
# are optional. An input that fails is left as build/fuzz/NAME-crash-*: run the program on it.

FUZZ_RUNS ?= 20000
FUZZ_SEED ?= 1
FUZZ_SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_NAMES := $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SUPPORT := $(filter-out src/cli/%,$(SOURCES)) \
	$(filter-out tests/fuzz/fuzz_%,$(wildcard tests/fuzz/*.c)) tests/unit/synthetic.c
FUZZ_OBJECTS := $(FUZZ_SUPPORT:%.c=$(BUILD)/fuzzed/%.o)

$(BUILD)/fuzzed/%.o: %.c
	@mkdir -p $(@D)
	$(CLANG) $(ALL_CPPFLAGS) -Itests/unit -std=gnu11 $(FUZZ_SANITIZE) -fsanitize=fuzzer-no-link \
		-MMD -MP -c -o $@ $<

$(BUILD)/fuzzed/support.a: $(FUZZ_OBJECTS)
	@rm -f $@
	$(AR) qcsT $@ $^

$(FUZZ_NAMES:%=$(BUILD)/fuzz/fuzz_%): $(BUILD)/fuzz/%: $(BUILD)/fuzzed/tests/fuzz/%.o \
		$(BUILD)/fuzzed/support.a
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_SANITIZE) -fsanitize=fuzzer -pthread -o $@ $^ $(LIBS)

.SECONDEXPANSION:
$(FUZZ_OBJECTS): | $$(GENERATED)

.PHONY: fuzz $(FUZZ_NAMES:%=fuzz-%)
fuzz: $(FUZZ_NAMES:%=fuzz-%)

$(FUZZ_NAMES:%=fuzz-%): fuzz-%: $(BUILD)/fuzz/fuzz_%
	@rm -rf $<.corpus && mkdir $<.corpus
	@$< -seed=$(FUZZ_SEED) -runs=$(FUZZ_RUNS) -timeout=20 -rss_limit_mb=2048 \
		-artifact_prefix=$(BUILD)/fuzz/$*- $(addprefix -dict=,$(wildcard tests/fuzz/$*.dict)) \
		$<.corpus $(wildcard tests/fuzz/corpus/$*) >$<.log 2>&1 || { tail -n 80 $<.log; exit 1; }
	@echo "fuzz $*: $$(grep '^Done' $<.log)"

-include $(wildcard $(FUZZ_OBJECTS:.o=.d) $(BUILD)/fuzzed/tests/*/*.d)
