# files: d/a.c d/e/b.c d/.hidden.c
SHELL := bash
below = $(foreach entry,$(wildcard $1/*),$(call below,$(entry)) $(filter %.c,$(entry)))
NAME := $(shell echo "it's" $${BASH_VERSION:+bash}; exit 3)
STATUS := $(.SHELLSTATUS)
FOR_bash = chosen
define two
echo one
echo two
endef
all: $(CURDIR)/made
	echo "$(NAME)" $(STATUS) $(FOR_$(lastword $(NAME))) $(strip $(call below,d)) $<
	echo $(wildcard d/*.c ./d/*/ none d/[a-b].?) $(realpath d/../d none) $(abspath x/../y /a/./b/) $(file <d/a.c)
	$(if $(NAME),$(two))
$(CURDIR)/made:
	echo $(@F)
