import re

from tests.support import ROOT
from workloads import OPERATORS

PAGE = ROOT / "docs/compute-library.md"


def test_every_function_is_mapped_to_operators_that_exist():
    rows = re.findall(r"^\| CL.*\|(.*)\|$", PAGE.read_text(), re.MULTILINE)
    named = [set(re.findall(r"`(\w+)`", row)) for row in rows]
    assert named and all(named)
    assert not set().union(*named) - set(OPERATORS)


def test_the_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec(example, names := {})
    assert names["outputs"]["bins"].min() > 0.99
