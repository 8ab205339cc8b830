ARCH = x86
FLAGS_x86 = -m32
$(ARCH)_EXTRA := more
SOURCES = a.c b.S
all:
	echo $(FLAGS_$(ARCH)) $(x86_EXTRA) $(SOURCES:.c=.o) $(SOURCES:%.S=$(ARCH)/%.o) ${ARCH}
