# `make` builds build/offcpu and build/offcpu-push. The other jobs are in tools/make/.

BUILD ?= build
CLANG ?= clang
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wvla -Wmissing-prototypes
ALL_CPPFLAGS = -D_GNU_SOURCE -Isrc -Ibpf -I$(BUILD)/generated $(CPPFLAGS)
ALL_CFLAGS = -std=gnu11 -pthread $(WARNINGS) $(CFLAGS)
LIBS = -lbpf -ldw -lelf -ldeflate -liberty -lseccomp -lprotobuf-c -lncursesw -ltinfo -llzma -lz -lm $(LDLIBS)

SOURCES := $(sort $(shell find src -name "*.c" -not -path "src/push/*"))
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)
# Headers that the build writes; the files in tools/make/ add theirs.
GENERATED :=

.PHONY: all clean
.DELETE_ON_ERROR:
all: $(BUILD)/offcpu

include $(sort $(wildcard tools/make/*.mk))

$(BUILD)/offcpu: $(OBJECTS)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/src/%.o: src/%.c | $(GENERATED)
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d)
