# bootproof's make targets. `bootproof init` installs this file and includes it.
#
#   make proof-registry-refresh       write the registry
#   make proof-registry-check         fail if it is stale, or disagrees with make
#   make proof-ninja                  write build.ninja
#   make proof-run                    run the proofs in parallel
#   make proof-marker-mutation-check  show that every assertion can fail
#   make proof-bench                  run the benchmarks
#
# Each VAR=value on make's command line is passed on.

BOOTPROOF ?= bootproof
# Further arguments, such as BOOTPROOF_FLAGS='-j4 test-net'.
BOOTPROOF_FLAGS ?=
# Make does not say which files came from -f. Name them all here if there are several.
BOOTPROOF_MAKEFILES ?= $(firstword $(filter-out $(MAKEFILES),$(MAKEFILE_LIST)))

bootproof-default-goal := $(.DEFAULT_GOAL)
bootproof-space := $(subst x,,x x)
bootproof-tab := $(subst x,,x	x)
bootproof-quote = '$(subst ','\'',$(1))'

# MAKEOVERRIDES escapes blanks, backslashes and dollars. Hiding the blanks makes each assignment one word.
bootproof-hide = $(subst \$(bootproof-tab),\t,$(subst \$(bootproof-space),\s,$(subst \\,\b,$(1))))
bootproof-show = $(subst $$$$,$$,$(subst \b,\,$(subst \t,$(bootproof-tab),$(subst \s,$(bootproof-space),$(1)))))
bootproof-overrides = $(filter-out BOOTPROOF=% BOOTPROOF_%,$(call bootproof-hide,$(MAKEOVERRIDES)))

# bootproof starts makes of its own, which must not take themselves for children of this one.
bootproof-command = env -u MAKEFLAGS -u MFLAGS -u MAKELEVEL -u MAKEOVERRIDES $(BOOTPROOF) $(1) \
  $(foreach bootproof-word,$(BOOTPROOF_MAKEFILES),-f $(call bootproof-quote,$(bootproof-word))) \
  $(BOOTPROOF_FLAGS) \
  $(foreach bootproof-word,$(bootproof-overrides),$(call bootproof-quote,$(call bootproof-show,$(bootproof-word))))

# The recipes follow a semicolon, which works under any .RECIPEPREFIX.
.PHONY: proof-registry-refresh proof-registry-check proof-ninja proof-run proof-marker-mutation-check proof-bench
proof-registry-refresh: ; @$(call bootproof-command,refresh)
proof-registry-check: ; @$(call bootproof-command,check)
proof-ninja: ; @$(call bootproof-command,ninja)
proof-run: ; @$(call bootproof-command,run)
proof-marker-mutation-check: ; @$(call bootproof-command,mutate)
proof-bench: ; @$(call bootproof-command,bench)

# Keeps a rule that matches anything from remaking this file.
$(lastword $(MAKEFILE_LIST)): ;

.DEFAULT_GOAL := $(bootproof-default-goal)
