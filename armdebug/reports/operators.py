"""The table of operators by backend and data type, from the registry."""

from fnmatch import fnmatchcase

from armdebug.reports.terminal import table, wrap
from armdebug.reports.words import counted
from workloads import BACKENDS, OPERATORS, DataType, Domain, workload_class
from workloads.errors import require
from workloads.ops.operator import USUAL_TYPES, Operator

HEADER = ("operator", "backends", "float", "quantized", "integer", "bool")
_DOMAINS = (Domain.FLOAT, Domain.QUANTIZED, Domain.INTEGER, Domain.BOOLEAN)
_SHORTER = {"uint": "u", "int": "s", "float": "f"}


def operator_rows(pattern: str = "") -> list[list[str]]:
    """The cells of each operator whose name or family matches, family by family."""
    chosen = [o for o in OPERATORS.values() if _matches(pattern, o.name, o.family)]
    return [
        [operator.name, _backends(operator), *(_types(operator, domain) for domain in _DOMAINS)]
        for operator in sorted(chosen, key=lambda operator: (operator.family, operator.name))
    ]


def describe_operators(pattern: str) -> list[str]:
    rows = operator_rows(pattern)
    require(rows, f"no operator matches {pattern!r}")
    meanings = (
        f"{str(domain.name).lower()} {_names(USUAL_TYPES, domain)}" for domain in _DOMAINS[:3]
    )
    return [
        f"{counted(len(rows), 'operator')}, with the data types of their main input",
        *table(HEADER, rows, "<" * len(HEADER)),
        wrap(f"both: {' and '.join(BACKENDS)}. all: {'; '.join(meanings)}."),
    ]


def describe_tflite(pattern: str) -> list[str]:
    from armdebug.formats.tflite.operators import ROWS

    rows = [
        [kind, row.prefix and f"{row.prefix}:<subgraph>:<index>"]
        for kind, row in sorted(ROWS.items())
        if _matches(pattern, kind, row.prefix)
    ]
    require(rows, f"no TFLite operator matches {pattern!r}")
    return [counted(len(rows), "TFLite operator"), *table(("operator", "layer"), rows, "<<")]


def _matches(pattern: str, *names: str) -> bool:
    return any(fnmatchcase(name.lower(), f"*{pattern.lower()}*") for name in names)


def _backends(operator: Operator) -> str:
    having = [backend for backend in BACKENDS if workload_class(backend, operator)]
    return "both" if len(having) == len(BACKENDS) else " ".join(having)


def _types(operator: Operator, domain: Domain) -> str:
    names = _names(operator.types, domain)
    whole = "yes" if domain is Domain.BOOLEAN else "all"
    return whole if names == _names(USUAL_TYPES, domain) else names or "-"


def _names(types: list[tuple[Domain, DataType]], domain: Domain) -> str:
    return short_names(" ".join(dtype for its_domain, dtype in types if its_domain is domain))


def short_names(names: str) -> str:
    """Such as "f32" for "float32", and "s8" for "int8"."""
    for long, short in _SHORTER.items():
        names = names.replace(long, short)
    return names
