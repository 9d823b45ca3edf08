# The BPF objects and their skeletons. The kernel types come from vmlinux/, so no kernel is needed.

BPFTOOL ?= $(or $(shell command -v bpftool),/usr/sbin/bpftool)
BPF_ARCH = $(if $(findstring aarch64,$(shell $(CC) -dumpmachine)),arm64,x86)
BPF_CFLAGS = -target bpf -mcpu=v3 -std=gnu11 -D__TARGET_ARCH_$(BPF_ARCH) -Ivmlinux -Ibpf \
	-Wall -Wextra -Wshadow -Wno-unused-parameter
BPF_NAMES := $(patsubst bpf/%.bpf.c,%,$(wildcard bpf/*.bpf.c))
GENERATED += $(BPF_NAMES:%=$(BUILD)/generated/%.skel.h)

$(BPF_NAMES:%=$(BUILD)/bpf/%.debug.o): $(BUILD)/bpf/%.debug.o: bpf/%.bpf.c \
		$(wildcard bpf/*.[ch] bpf/*/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_CFLAGS) -O2 -g -fdebug-compilation-dir=. -c -o $@ $<

# Linking drops the DWARF and keeps the BTF.
$(BPF_NAMES:%=$(BUILD)/bpf/%.bpf.o): %.bpf.o: %.debug.o
	$(BPFTOOL) gen object $@ $<

$(BPF_NAMES:%=$(BUILD)/generated/%.skel.h): $(BUILD)/generated/%.skel.h: $(BUILD)/bpf/%.bpf.o
	@mkdir -p $(@D)
	$(BPFTOOL) gen skeleton $< name $*_bpf > $@
