# files: src/a.c b.in lib/c.c
all: out/a.o b.end lib/libc.a
out/%.o: src/%.S
	echo wrong
out/%.o: src/%.c | out
	echo $@ $< $* $| $(@D) $(<F)
%.end: %.middle
	echo $^
%.middle: %.in
	echo $^
lib%.a: %.c
	echo $* $<
out:
