HEAD = all: first
WHOLE = first: ; echo whole
$(HEAD) second
	A=1 echo $^
$(WHOLE)
second: A = a ; b # c
second: ; echo '$(A)' # kept
