# files: a.c b.c
.SECONDEXPANSION:
all_PARTS = a.o b.x
all: $$($$@_PARTS)
	echo $^
%.o: $$(addsuffix .c,$$*)
	echo $^
b.x: %.x: $$(subst q,c,%.q)
	echo $^
