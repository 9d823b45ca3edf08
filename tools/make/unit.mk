# Unit tests: one cmocka program for each tests/unit/test_*.c, under ASan and UBSan.
# `make unit-scan` runs one. The other C files there are helpers that any of them may use.

SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(filter-out src/cli/main.c tests/unit/test_%,$(SOURCES) $(wildcard tests/unit/*.c))

$(BUILD)/sanitized/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) -std=gnu11 $(WARNINGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/sanitized/support.a: $(UNIT_SUPPORT:%.c=$(BUILD)/sanitized/%.o)
	@rm -f $@
	$(AR) qcsT $@ $^

$(UNIT_TESTS): $(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/support.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -pthread -o $@ $^ -lcmocka $(LIBS)

.SECONDEXPANSION:
$(UNIT_SUPPORT:%.c=$(BUILD)/sanitized/%.o): | $$(GENERATED)

UNIT_RUNS := $(UNIT_TESTS:$(BUILD)/unit/test_%=unit-%)
.PHONY: unit $(UNIT_RUNS)
unit: $(UNIT_RUNS)

$(UNIT_RUNS): unit-%: $(BUILD)/unit/test_%
	@$< >$<.log 2>&1 || { grep -v '^\[ *\(RUN\|OK\) *\]' $<.log; exit 1; }
	@echo "unit $*: $$(grep -E '^\[  (PASSED|SKIPPED)' $<.log | xargs)"

-include $(wildcard $(SOURCES:%.c=$(BUILD)/sanitized/%.d) $(BUILD)/sanitized/tests/*/*.d)
