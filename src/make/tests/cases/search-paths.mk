# files: src/a.c include/a.h local.h
VPATH = src
vpath %.h other:include
all: a.o *.h
	echo $^
%.o: %.c a.h local.h
	echo $< $^
