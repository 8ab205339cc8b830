all: a
a b &: Makefile
	echo $@ $<
