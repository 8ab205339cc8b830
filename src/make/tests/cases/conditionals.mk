A = a
ifeq ($(A) , a)
R += 1
endif
ifeq ( a,a)
R += 2
else ifneq "a" 'b'
R += 3
else
R += 4
endif
ifdef UNDEFINED
this is not ( make
define INNER
endif
endef
endif
all:
ifndef A
	echo no
else
	A=1 echo $(R)
endif
