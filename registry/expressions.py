"""The registry's expressions, as docs/make-evaluation.md defines them."""

import glob
import os
import re
import subprocess
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from itertools import zip_longest
from pathlib import Path

SUFFIX = re.compile(r"\.[^./]*$")


@cache
def shell(command: str) -> str:
    output = subprocess.run(
        ["/bin/sh", "-c", command], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ).stdout
    return os.fsdecode(output).replace("\r\n", "\n").rstrip("\n").replace("\n", " ")


def read(argument: str) -> str:
    path = Path(argument.removeprefix("<").lstrip())
    return path.read_text().removesuffix("\n") if path.exists() else ""


def stem(pattern: str, word: str) -> re.Match[str] | None:
    return re.fullmatch("(.*)".join(map(re.escape, pattern.split("%", 1))), word)


def patsubst(pattern: str, replacement: str, word: str) -> str:
    if match := stem(pattern, word):
        return replacement.replace("%", match[1], 1) if "%" in pattern else replacement
    return word


def select(patterns: str, text: str, matching: bool) -> Iterable[str]:
    return (word for word in text.split() if any(stem(one, word) for one in patterns.split()) == matching)


def wildcard(pattern: str) -> list[str]:
    # Names stay as the pattern spells them, which pathlib does not allow.
    return sorted(glob.glob(os.path.expanduser(pattern)))  # noqa: PTH111, PTH207


# Each gives text, or words to be joined by spaces.
FUNCTIONS: dict[str, Callable[..., Iterable[str]]] = {
    "char": lambda code: chr(int(code)),
    "eq": lambda left, right: "1" if left == right else "",
    "shell": shell,
    "file": read,
    "wildcard": lambda patterns: (name for pattern in patterns.split() for name in wildcard(pattern)),
    "abspath": lambda names: map(os.path.abspath, names.split()),
    "realpath": lambda names: map(os.path.realpath, filter(os.path.exists, names.split())),
    "subst": lambda old, new, text: text.replace(old, new) if old else text + new,
    "patsubst": lambda old, new, text: filter(None, (patsubst(old, new, word) for word in text.split())),
    "strip": str.split,
    "findstring": lambda part, text: part if part in text else "",
    "filter": lambda patterns, text: select(patterns, text, matching=True),
    "filter-out": lambda patterns, text: select(patterns, text, matching=False),
    "sort": lambda text: sorted(set(text.split())),
    "word": lambda index, text: text.split()[int(index) - 1 : int(index)],
    "wordlist": lambda first, last, text: text.split()[int(first) - 1 : int(last)],
    "words": lambda text: str(len(text.split())),
    "firstword": lambda text: text.split()[:1],
    "lastword": lambda text: text.split()[-1:],
    "dir": lambda names: (name[: name.rfind("/") + 1] or "./" for name in names.split()),
    "notdir": lambda names: (name.rpartition("/")[2] for name in names.split()),
    "suffix": lambda names: (suffix for name in names.split() for suffix in SUFFIX.findall(name)),
    "basename": lambda names: (SUFFIX.sub("", name) for name in names.split()),
    "addsuffix": lambda suffix, names: (name + suffix for name in names.split()),
    "addprefix": lambda prefix, names: (prefix + name for name in names.split()),
    "join": lambda left, right: map("".join, zip_longest(left.split(), right.split(), fillvalue="")),
}


def split_call(text: str) -> tuple[list[str], str]:
    """For the text after `$(`: its pieces between unenclosed commas, and what follows its `)`."""
    pieces, start, depth = [], 0, 0
    for position, character in enumerate(text):
        if depth == 0 and character in ",)":
            pieces.append(text[start:position])
            start = position + 1
            if character == ")":
                return pieces, text[start:]
        depth += (character == "(") - (character == ")")
    raise ValueError(f"`$({text}` is never closed")


def evaluate(expression: str, variables: Mapping[str, str]) -> str:
    value, dollar, rest = expression.partition("$")
    while dollar:
        if rest.startswith("$"):
            piece, rest = "$", rest[1:]
        elif rest.startswith("("):
            (head, *others), rest = split_call(rest[1:])
            name, is_call, first = head.partition(" ")
            piece = (
                call(name, [first, *others], variables)
                if is_call
                else evaluate(variables.get(name, ""), variables)
            )
        else:
            raise ValueError(f"`{expression}` has a stray `$`")
        literal, dollar, rest = rest.partition("$")
        value += piece + literal
    return value


def call(function: str, arguments: list[str], variables: Mapping[str, str]) -> str:
    if function == "if":
        condition, then, otherwise = [*arguments, ""][:3]
        return evaluate(then if evaluate(condition, variables) else otherwise, variables)
    if function == "foreach":
        name, words, body = arguments
        escaped = evaluate(words, variables).replace("$", "$$").split()
        return " ".join(evaluate(body, {**variables, name: word}) for word in escaped)
    if function not in FUNCTIONS:
        raise ValueError(f"there is no function `{function}`")
    result = FUNCTIONS[function](*(evaluate(argument, variables) for argument in arguments))
    return result if isinstance(result, str) else " ".join(result)
