A = $(B)
B = 1
C := $(A)
B = 2
C += $(B)
A += $(B)
D ?= 3
D ?= 4
E != echo 5; echo 6
override F = 7
F = 8
override F += 9
G = 1
undefine G
H = trailing # comment
I = \# $$ a\\\#b $(subst #,-,a#b)
all:
	echo '$(A)|$(C)|$(D)|$(E)|$(F)|$(G)|$(H)|$(I)'
	echo $(origin A) $(origin F) $(origin G) $(origin CC) $(origin @) $(flavor A) $(flavor C) '$(value A)'
