# The usual variables apply: CC, CFLAGS, CPPFLAGS, LDFLAGS, PREFIX and DESTDIR. SYSROOT names the
# target's libraries in a cross build. `make help` lists the goals.

VERSION := 1.2.0

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBEXECDIR ?= $(PREFIX)/libexec
UNITDIR ?= $(PREFIX)/lib/systemd/system
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
FUZZ_SECONDS ?= 60
JOBS := $(shell nproc)

TRIPLE := $(if $(filter -m32,$(CC) $(CFLAGS)),i686-linux-gnu,$(shell $(CC) -dumpmachine 2>/dev/null))
CPU := $(firstword $(subst -, ,$(TRIPLE)))
HOST_CPU := $(firstword $(subst -, ,$(shell cc -dumpmachine 2>/dev/null) $(CPU)))
MULTIARCH := $(patsubst i686-%,i386-%,$(TRIPLE))
BUILD ?= build$(if $(SYSROOT)$(filter-out $(HOST_CPU),$(CPU)),/$(TRIPLE))

ifdef SYSROOT
override SYSROOT := $(abspath $(SYSROOT))
SYSROOT_LIBS := $(addprefix $(SYSROOT)/,usr/lib/$(MULTIARCH) lib/$(MULTIARCH) usr/lib)
SYSROOT_CFLAGS := --sysroot=$(SYSROOT)
SYSROOT_LDFLAGS := $(foreach folder,$(SYSROOT_LIBS),-B$(folder) -L$(folder) -Wl,-rpath-link,$(folder))
PKG_ENV := PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) \
	PKG_CONFIG_LIBDIR=$(SYSROOT)/usr/lib/$(MULTIARCH)/pkgconfig:$(SYSROOT)/usr/lib/pkgconfig
endif

# pkg-config is asked once, and not before a recipe needs the answer: `deps` may be about to
# install it in this very run.
pkg = $(shell $(PKG_ENV) $(PKG_CONFIG) $1)
once = $(eval $1 := $2)$($1)
REQUIRED := libunwind-ptrace libunwind-generic libdw libelf libcap liblzma libzstd liblz4 zlib
PKG_CFLAGS = $(call once,PKG_CFLAGS,$(call pkg,--cflags $(REQUIRED)))
PKG_LIBS = $(or $(call pkg,--libs $(if $(STATIC),--static) $(REQUIRED)), \
	$(error libraries are missing: on Debian and Ubuntu, `make deps` installs them))

WARNINGS := -Wall -Wextra
STRICT_WARNINGS := $(WARNINGS) -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla -Werror
FORTIFY := $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),, \
	$(if $(filter-out -O0,$(filter -O%,$(CFLAGS))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING := -fPIE -fstack-protector-strong $(FORTIFY) \
	$(if $(filter x86_64 i686,$(CPU)),-fstack-clash-protection -fcf-protection) \
	$(if $(filter aarch64,$(CPU)),-mbranch-protection=standard)
LANGUAGE = -std=c11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DUSTACK_VERSION='"$(VERSION)"' -Isrc \
	$(PKG_CFLAGS)
COMPILE = $(CC) $(SYSROOT_CFLAGS) $(LANGUAGE) $(WARNINGS) $(HARDENING) -pthread $(CPPFLAGS) $(CFLAGS)
# -z now matters beyond hardening: a symbol bound lazily during a hold would lengthen the pause.
LINK = $(CC) $(SYSROOT_CFLAGS) $(SYSROOT_LDFLAGS) $(if $(STATIC),-static,-pie) -pthread $(CFLAGS) \
	-Wl,-z,relro,-z,now,-z,noexecstack,--as-needed $(LDFLAGS)
# Debian 11 has no pkg-config file for libdeflate.
LIBS = $(PKG_LIBS) -ldeflate -liberty -ldl $(if $(STATIC),-lbz2) $(LDLIBS)

SOURCES := $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# The static build shares all objects but those that test USTACK_STATIC.
STATIC_ONLY := src/object/debuginfod.o src/object/elfutils_trees.o src/worker/protocol/libraries.o
STATIC_OBJECTS := $(filter-out $(STATIC_ONLY:%=$(BUILD)/obj/%),$(OBJECTS)) $(STATIC_ONLY:%=$(BUILD)/static/obj/%)
UNITS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
TOOLS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/*.c))
SANITIZE := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
# longest_first FOLDER NAMES: its suites. Those named would run alone at the end if they started late.
longest_first = $(2:%=$1/%.bats) $(filter-out $(2:%=$1/%.bats),$(sort $(wildcard $1/*.bats)))
SUITES := $(call longest_first,tests/suites, \
	findings package go single_step java python running symbols core_failures capture)
CROSS_SUITES := $(call longest_first,tests/cross,systemd java)
USTACK := $(abspath $(BUILD))/ustack
# Everything waits for `deps` when it is on the command line, also under -j.
AFTER_DEPS := $(filter deps,$(MAKECMDGOALS))
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

comma := ,
# V=1 shows whole commands.
say = $(if $(V),,@echo '  $1 $@';)

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: FORCE all units program unit-programs objects fuzzers deps demo check check-full check-sanitize \
	check-cross check-release check-long check-runtimes check-systems prove-tests soak fuzz lint bench \
	static deb install install-compat uninstall clean help

# These two use every CPU unless -j says otherwise, while the goals of one command still run in order.
all: | $(AFTER_DEPS) ## build build/ustack
	@$(MAKE) $(SUBMAKE_FLAGS) program
units: all
	@$(MAKE) $(SUBMAKE_FLAGS) unit-programs

# The empty recipes keep make from saying that there is nothing to do.
program: $(BUILD)/ustack
	@:
unit-programs: $(UNITS) $(TOOLS) $(BUILD)/toy/ustack
	@:
objects: $(OBJECTS)
fuzzers: $(FUZZERS)

# This file changes only when the commands do, so another compiler or other flags rebuild everything.
$(BUILD)/commands: FORCE | $(AFTER_DEPS)
	@mkdir -p $(@D)
	@echo '$(subst ','\'',$(COMPILE) $(LINK) $(LIBS))' >$@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(BUILD)/obj/%.o: %.c $(BUILD)/commands
	@mkdir -p $(@D)
	$(call say,CC)$(COMPILE) -MMD -MP -c -o $@ $<

$(BUILD)/static/obj/%.o: %.c $(BUILD)/commands
	@mkdir -p $(@D)
	$(call say,CC)$(COMPILE) -DUSTACK_STATIC -MMD -MP -c -o $@ $<

$(BUILD)/static/ustack: private STATIC := 1
$(BUILD)/static/ustack: $(STATIC_OBJECTS)
	$(call say,LD)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/ustack: $(OBJECTS)
	$(call say,LD)$(LINK) -o $@ $^ $(LIBS)

# This twin names every library that ustack may load, for tools such as ldd and dpkg-shlibdeps.
$(BUILD)/linked/ustack: $(filter-out %/libraries.o,$(OBJECTS)) $(filter %/libraries.o,$(STATIC_OBJECTS))
	@mkdir -p $(@D)
	$(call say,LD)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/libustack.a: $(filter-out %/src/main.o,$(OBJECTS))
	$(call say,AR)rm -f $@ && $(AR) rcs $@ $^

$(UNITS) $(TOOLS) $(FUZZERS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(BUILD)/libustack.a
	@mkdir -p $(@D)
	$(call say,LD)$(LINK) -o $@ $^ $(LIBS)

# This ustack has one more file and one more row in its table of runtimes, and no other change.
$(BUILD)/toy/runtime/table.h: src/runtime/table.h
	@mkdir -p $(@D)
	@sed 's/^RUNTIME(glibc)/RUNTIME(toy)\n&/' $< >$@

$(BUILD)/toy/runtime.o: src/runtime/runtime.c $(BUILD)/toy/runtime/table.h $(BUILD)/obj/src/runtime/runtime.o
	$(call say,CC)$(COMPILE) -iquote $(@D) -c -o $@ $<

$(BUILD)/toy/ustack: $(filter-out %/runtime/runtime.o,$(OBJECTS)) $(BUILD)/toy/runtime.o $(BUILD)/obj/tests/toy/runtime.o
	$(call say,LD)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/deadlock: demo/deadlock.c | $(AFTER_DEPS)
	@mkdir -p $(@D)
	$(call say,CC)$(CC) -O2 -g -D_GNU_SOURCE -pthread -o $@ $<

-include $(sort $(OBJECTS:.o=.d) $(STATIC_OBJECTS:.o=.d)) $(wildcard $(BUILD)/obj/tests/*/*.d)

deps: ## install the Debian packages that the other goals on the command line need
	@scripts/deps $(filter-out deps,$(MAKECMDGOALS))

demo: all $(BUILD)/deadlock ## start two deadlocked programs and print their stacks
	@demo/run $(BUILD)/ustack $(BUILD)/deadlock
	@demo/run $(BUILD)/ustack python3 demo/deadlock.py

# run_tests TAGS FILES: the tests of FILES that the tags pick. TESTS=FILE... runs whole files instead.
run_tests = TAGS='$(if $(TESTS),,$1)' scripts/run-tests $(or $(TESTS),$2)

check: all units ## run the quick tests (TESTS=FILE... for every test of some files)
	@USTACK=$(USTACK) $(call run_tests,!full$(comma)!release,$(SUITES) $(UNITS))

check-full: all units ## run the other tests: more compilers and runtimes, i386, servers and long runs
	@USTACK=$(USTACK) $(call run_tests,full$(comma)!release,$(SUITES))

check-sanitize: | $(AFTER_DEPS) ## run the tests of both goals above under ASan and UBSan
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/sanitize CFLAGS='$(SANITIZE)' FORTIFY= all units
	@USTACK=$(abspath $(BUILD))/sanitize/ustack USTACK_SANITIZED=1 TAGS='!unsanitized,!release' \
		scripts/run-tests $(or $(TESTS),$(SUITES) $(UNITS:$(BUILD)/%=$(BUILD)/sanitize/%))

# A guest keeps a CPU busy.
check-cross: all ## run the i386, armhf and arm64 builds on real kernels
	@USTACK=$(USTACK) tests/cross/build
	@tests/cross/build-debian13
	@USTACK=$(USTACK) JOBS=$(JOBS) $(call run_tests,,$(CROSS_SUITES))

# One part runs at a time, and a failure does not keep the later ones from running.
check-release: all units ## run what CI has no time for: the next six goals
	@$(MAKE) --no-print-directory -j1 -k prove-tests check-long check-runtimes check-systems soak fuzz

prove-tests: all units ## show that the tests fail against a ustack that prints nothing or crashes
	@USTACK=$(USTACK) scripts/prove-tests $(or $(TESTS),$(SUITES))

check-long: all units ## run the tests that are tagged for releases
	@USTACK=$(USTACK) $(call run_tests,release,$(SUITES))

check-runtimes: all ## test the runtimes from conda-forge (VERSIONS=ends for the oldest and newest)
	@USTACK=$(USTACK) VERSIONS='$(VERSIONS)' scripts/check-runtimes $(TESTS)

check-systems: static ## build and test in Debian 11, 12, 13 and unstable (RELEASES=NAME... for some)
	@tests/systems/run $(BUILD)/static/ustack $(or $(RELEASES),bullseye bookworm trixie sid)

soak: all ## run --all 1,000 times among processes that come and go
	@USTACK=$(USTACK) SOAK_RUNS=1000 scripts/run-tests tests/suites/soak.bats

fuzz: all ## run every fuzzer for FUZZ_SECONDS (0 for only its seeds)
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/libfuzzer CC=clang FORTIFY= \
		CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' LDFLAGS=-fsanitize=fuzzer fuzzers
	USTACK=$(USTACK) tests/fuzz/run $(BUILD)/libfuzzer/fuzz $(FUZZ_SECONDS)

lint: | $(AFTER_DEPS) ## check formatting, run the linters and build with warnings as errors
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/strict-gcc CC=gcc CFLAGS=-O1 WARNINGS='$(STRICT_WARNINGS)' all
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(BUILD)/strict-clang CC=clang CFLAGS=-O0 WARNINGS='$(STRICT_WARNINGS)' all
	@FILES='$(FILES)' scripts/lint $(LANGUAGE)

bench: all ## measure ustack beside gdb, gcore and eu-stack (BENCH=NAME... for some benchmarks)
	@bench/run.py --ustack $(USTACK) $(BENCH)

static: | $(AFTER_DEPS) ## build build/static/ustack, which needs no other file
	@$(MAKE) $(SUBMAKE_FLAGS) $(BUILD)/static/ustack

deb: all $(BUILD)/linked/ustack ## build a Debian package in build/
	@MAKE='$(MAKE_COMMAND)' packaging/build-deb $(BUILD) $(VERSION)

BASH_COMPLETIONS = $(DESTDIR)$(DATADIR)/bash-completion/completions
ZSH_COMPLETIONS = $(DESTDIR)$(DATADIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
FISH_COMPLETIONS = $(DESTDIR)$(DATADIR)/fish/vendor_completions.d
BIN = $(DESTDIR)$(BINDIR)
MAN1 = $(DESTDIR)$(MANDIR)/man1
LIBEXEC = $(DESTDIR)$(LIBEXECDIR)/ustack
CHECK_UNIT = $(DESTDIR)$(UNITDIR)/ustack-check@

install: all ## install ustack, pstack, ustack-anr, the systemd units, the manual and the completions under PREFIX
	install -D -m 755 $(BUILD)/ustack "$(BIN)/ustack"
	install -D -m 755 hooks/ustack-anr "$(BIN)/ustack-anr"
	ln -sf ustack "$(BIN)/pstack"
	install -D -m 755 hooks/check-service "$(LIBEXEC)/check-service"
	install -D -m 644 hooks/ustack-check@.timer "$(CHECK_UNIT).timer"
	install -D -m 644 hooks/ustack-check@.service.in "$(CHECK_UNIT).service"
	sed -i 's|@BINDIR@|$(BINDIR)|; s|@LIBEXECDIR@|$(LIBEXECDIR)|' "$(CHECK_UNIT).service"
	install -D -m 644 pstack.1 "$(MAN1)/pstack.1"
	ln -sf pstack.1 "$(MAN1)/ustack.1"
	ln -sf pstack.1 "$(MAN1)/ustack-anr.1"
	install -D -m 644 completions/ustack.bash "$(BASH_COMPLETIONS)/ustack"
	ln -sf ustack "$(BASH_COMPLETIONS)/pstack"
	install -D -m 644 completions/_ustack "$(ZSH_COMPLETIONS)/_ustack"
	install -D -m 644 completions/ustack.fish "$(FISH_COMPLETIONS)/ustack.fish"
	ln -sf ustack.fish "$(FISH_COMPLETIONS)/pstack.fish"

# gdb's own gstack and gcore may be in this very folder. They are never replaced or removed.
install-compat: install ## also install gstack and gcore, which shadow gdb's
	@for name in gstack gcore; do \
		if [ -e "$(BIN)/$$name" ] && [ "$$(readlink "$(BIN)/$$name")" != ustack ]; then \
			echo "$(BIN)/$$name belongs to another program: choose another PREFIX" >&2; exit 1; \
		fi; \
	done
	ln -sf ustack "$(BIN)/gstack"
	ln -sf ustack "$(BIN)/gcore"

uninstall: ## undo install and install-compat
	for name in pstack gstack gcore; do \
		[ "$$(readlink "$(BIN)/$$name")" != ustack ] || rm "$(BIN)/$$name"; \
	done
	rm -f "$(BIN)/ustack" "$(BIN)/ustack-anr" \
		"$(LIBEXEC)/check-service" "$(CHECK_UNIT).service" "$(CHECK_UNIT).timer" \
		"$(MAN1)/pstack.1" "$(MAN1)/ustack.1" "$(MAN1)/ustack-anr.1" \
		"$(BASH_COMPLETIONS)/ustack" "$(BASH_COMPLETIONS)/pstack" \
		"$(ZSH_COMPLETIONS)/_ustack" \
		"$(FISH_COMPLETIONS)/ustack.fish" "$(FISH_COMPLETIONS)/pstack.fish"
	[ ! -d "$(LIBEXEC)" ] || rmdir --ignore-fail-on-non-empty "$(LIBEXEC)"

clean: ## remove the build folder, but not the downloads in .cache/
	rm -rf $(BUILD)

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 16
