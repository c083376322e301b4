"""The text of the kernels, and the declarations in it that say what they take."""

import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path

_FOLDER = Path(__file__).with_name("kernels")
_INCLUDE = re.compile(r'^#include "(\w+)\.cl"$', re.MULTILINE)
_COMMENT = re.compile(r"//.*")
_KERNEL = re.compile(r"^KERNEL (?P<name>\w+)\((?P<members>[^)]*)\)", re.MULTILINE)
_STRUCT = re.compile(r"^typedef struct \{(?P<members>[^}]*)\} (?P<name>\w+);", re.MULTILINE)
_MEMBER = re.compile(r"(?:(FIXED|TYPED|VARYING) )?(.+?) ?(\w+)(\[\])?")


class Build(IntEnum):
    """How much of a launch is compiled into its program. The rest arrives as arguments."""

    GENERIC = 0  #: one program for all data types and shapes
    TYPED = 1  #: a program for each combination of data types
    SHAPED = 2  #: a program for each combination of data types and shapes


#: For each mark on a parameter, the first build in which the parameter is a constant.
_CONSTANT_FROM = {"FIXED": Build.GENERIC, "TYPED": Build.TYPED, None: Build.SHAPED, "VARYING": None}


@dataclass(frozen=True)
class Member:
    """A parameter of a kernel, or a field of a struct."""

    name: str
    type: str
    is_array: bool
    constant_from: Build | None


@dataclass(frozen=True)
class Source:
    """A file of `kernels/` with all that it includes, and the members of what they declare."""

    text: str
    kernels: dict[str, list[Member]]
    structs: dict[str, list[Member]]


@cache
def read_source(file: str) -> Source:
    seen: set[str] = set()

    def include(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = (_FOLDER / f"{name}.cl").read_text(encoding="utf-8")
        return _INCLUDE.sub(lambda match: include(match[1]), text)

    text = _COMMENT.sub("", include("tensor") + include(file))
    return Source(text, _declarations(_KERNEL, text), _declarations(_STRUCT, text))


def _declarations(pattern: re.Pattern[str], text: str) -> dict[str, list[Member]]:
    return {
        declaration["name"]: [
            Member(match[3], match[2], bool(match[4]), _CONSTANT_FROM[match[1]])
            for member in re.split("[,;]", declaration["members"])
            if (match := _MEMBER.fullmatch(member.strip()))
        ]
        for declaration in pattern.finditer(text)
    }
