# make install, uninstall, deb and static.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
UNITDIR ?= $(PREFIX)/lib/systemd/system
# Debian's zsh looks in one of these, depending on the prefix.
ZSHDIR ?= $(DATADIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
VERSION := $(shell sed -n 's/.*OFFCPU_VERSION "\(.*\)"/\1/p' src/base/version.h)

# The man page and the completions are written by a program that links the commands' tables.
# It has to run here, so a cross build makes it with this machine's compiler.
CC_FOR_BUILD ?= cc
GENERATOR_OBJECTS := $(BUILD)/packaging/generate.o
DESCRIPTIONS := $(addprefix $(BUILD)/share/offcpu.,man bash zsh)

ifeq ($(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null))),$(shell uname -m))
GENERATOR := $(BUILD)/generate
all: $(DESCRIPTIONS)
$(GENERATOR): $(GENERATOR_OBJECTS) $(filter-out %/cli/main.o,$(OBJECTS))
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)
else
GENERATOR := $(BUILD)/native/generate
.PHONY: $(GENERATOR)
$(GENERATOR):
	env -u CC -u CFLAGS -u CPPFLAGS -u LDFLAGS -u LDLIBS -u ARCH MAKEFLAGS= \
		$(MAKE) BUILD=$(BUILD)/native CC=$(CC_FOR_BUILD) $@
endif

$(BUILD)/packaging/%.o: packaging/%.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/share/offcpu.man: packaging/offcpu.1.in
$(BUILD)/share/offcpu.bash: packaging/completion.bash
$(BUILD)/share/offcpu.zsh: packaging/completion.zsh
$(DESCRIPTIONS): $(BUILD)/share/offcpu.%: $(GENERATOR)
	@mkdir -p $(@D)
	$(GENERATOR) $* <$(filter packaging/%,$^) >$@

installed_program = "$(DESTDIR)$(BINDIR)/offcpu"
installed_sender = "$(DESTDIR)$(BINDIR)/offcpu-push"
installed_man = "$(DESTDIR)$(DATADIR)/man/man1/offcpu.1"
installed_bash = "$(DESTDIR)$(DATADIR)/bash-completion/completions/offcpu"
installed_zsh = "$(DESTDIR)$(ZSHDIR)/_offcpu"
UNITS := $(notdir $(basename $(wildcard packaging/*.service.in)))
installed_units = $(UNITS:%="$(DESTDIR)$(UNITDIR)/%")
installed_docs = "$(DESTDIR)$(DATADIR)/doc/offcpu"

.PHONY: install uninstall deb static
install: $(BUILD)/offcpu $(BUILD)/offcpu-push $(DESCRIPTIONS)
	install -D -m 755 $(INSTALL_FLAGS) $(BUILD)/offcpu $(installed_program)
	install -D -m 755 $(INSTALL_FLAGS) $(BUILD)/offcpu-push $(installed_sender)
	install -D -m 644 $(BUILD)/share/offcpu.man $(installed_man)
	install -D -m 644 $(BUILD)/share/offcpu.bash $(installed_bash)
	install -D -m 644 $(BUILD)/share/offcpu.zsh $(installed_zsh)
	for unit in $(UNITS); do \
		install -D -m 644 packaging/$$unit.in "$(DESTDIR)$(UNITDIR)/$$unit" || exit; \
	done
	sed -i 's|@BINDIR@|$(BINDIR)|' $(installed_units)
	for file in $(wildcard README.md) $$(find docs -type f); do \
		install -D -m 644 $$file $(installed_docs)/$$file || exit; \
	done

uninstall:
	rm -f $(installed_program) $(installed_sender) $(installed_man) $(installed_bash) \
		$(installed_zsh) $(installed_units)
	rm -rf $(installed_docs)

deb: $(BUILD)/offcpu $(BUILD)/offcpu-push $(DESCRIPTIONS)
	rm -rf $(BUILD)/deb
	$(MAKE) --silent install DESTDIR=$(abspath $(BUILD))/deb PREFIX=/usr UNITDIR=/lib/systemd/system \
		INSTALL_FLAGS=--strip
	packaging/make-deb.sh $(BUILD)/deb $(VERSION) $(BUILD)

# After LIBS come the libraries that those need in turn.
static: $(BUILD)/static/offcpu
$(BUILD)/static/offcpu: $(OBJECTS) $(BUILD)/packaging/no_dlopen.o
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $(LDFLAGS) -static -Wl,--strip-debug,--wrap=dlopen -o $@ $^ \
		-Wl,--start-group $(LIBS) -lbz2 -lzstd -Wl,--end-group

-include $(GENERATOR_OBJECTS:.o=.d)
