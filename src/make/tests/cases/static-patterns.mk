# files: a.c b.c h
OBJECTS = $(patsubst %.c,%.o,$(wildcard *.c))
all: $(OBJECTS) a.x
$(OBJECTS): %.o: %.c h h
	echo $@ $* $^ $+ $(FLAG)
$(OBJECTS): FLAG = set
a.x: h
a.x: %.x: %.c
	echo $^
