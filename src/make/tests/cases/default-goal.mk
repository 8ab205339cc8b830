.hidden first second:
	echo $@ $(SEEN) $(if $(filter oneshell,$(.FEATURES)),modern) $(firstword $(subst ., ,$(MAKE_VERSION)))
SEEN := $(.DEFAULT_GOAL)
.DEFAULT_GOAL := second
