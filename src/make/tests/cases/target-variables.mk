A = global
private HIDDEN = hidden
all: A += all
all: private B = private
all: C := $(A)
%.z: A += pattern
x%.z: A += longer
x1.z: A += own
all: x1.z y.z
	echo $(A) $(B) $(C) $(HIDDEN)
%.z:
	echo $(A) $(B) $(C)
