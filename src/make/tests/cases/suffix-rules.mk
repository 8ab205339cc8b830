# files: a.c b.q c.S
.SUFFIXES: .q
CFLAGS = -O2
all: a.o b.o c.o
.q.o:
	echo $< $* $(RM) $(AR)
