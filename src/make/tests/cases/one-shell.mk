.ONESHELL:
.RECIPEPREFIX = >
all:
>@echo one
>-echo two
