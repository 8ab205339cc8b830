define rule
$(1): $(2)
	@echo $$@ from $$^
	-echo $(0)
endef
define lines
@echo one \
  joined
-echo two

echo three
endef
reverse = $(if $1,$(call reverse,$(wordlist 2,9,$1)) $(firstword $1))
all: a b
	$(lines)
	echo $(call reverse,1 2 3) $(call subst,a,b,aa) $(eval LATE = set)
	echo $(LATE)
$(foreach name,a b,$(eval $(call rule,$(name),Makefile)))
