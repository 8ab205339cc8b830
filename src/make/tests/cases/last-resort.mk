all: missing
.DEFAULT:
	echo $@ $<
