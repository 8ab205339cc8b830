all:: a
	echo first $^
all:: b
	echo second $^
a b:
