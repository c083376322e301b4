"""`armdebug ops`, and the tables in the docs, which running this module renews."""

import re

from armdebug.formats.tflite.operators import ROWS
from armdebug.reports.operators import HEADER, operator_rows
from tests.support import ROOT
from workloads import OPERATORS

PAGE = ROOT / "docs" / "operators.md"


def markdown(header, rows):
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def renewed(page):
    """The page, with each table that comes from the code written anew."""
    operators = [[name, OPERATORS[name].family, *rest] for name, *rest in operator_rows()]
    builtins = [[kind, row.prefix and f"`{row.prefix}`"] for kind, row in sorted(ROWS.items())]
    for header, rows in (
        ([HEADER[0], "family", *HEADER[1:]], operators),
        (["TFLite operator", "prefix"], builtins),
    ):
        page, count = re.subn(rf"\| {header[0]} \|.*\n(\|.*\n)*", markdown(header, rows), page)
        assert count == 1
    return page


def test_the_docs_are_current():
    assert PAGE.read_text() == renewed(PAGE.read_text())


def test_every_operator_is_listed_whole_within_80_columns(cli):
    status, out, _ = cli("ops")
    assert status == 0
    assert max(map(len, out.splitlines())) <= 80
    assert {line.split()[0] for line in out.splitlines()} >= OPERATORS.keys()
    assert re.search(r"^Subtraction +both +all +all +all +-$", out, re.MULTILINE)
    assert re.search(r"^ConvertFp16ToFp32 +both +f16 +- +- +-$", out, re.MULTILINE)
    assert re.search(r"^Debug +CpuRef ", out, re.MULTILINE)


def test_a_pattern_chooses_operators(cli):
    assert cli("ops", "softmax").out.startswith("2 operators")
    assert re.search(r"SUM +Reduce:<subgraph>:<index>", cli("ops", "--tflite", "sum").out)
    assert cli("ops", "nothing") == (2, "", "armdebug: no operator matches 'nothing'\n")


if __name__ == "__main__":
    PAGE.write_text(renewed(PAGE.read_text()))
