all:
	echo one \
		two \
  three $(addprefix -,a \
	  b)

# a comment does not end the recipe
	# this one goes to the shell
	echo '$$HOME'
