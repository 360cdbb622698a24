import doctest
from pathlib import Path


def test_the_worked_numbers():
    page = Path(__file__).parents[1] / "docs" / "arithmetic.md"
    result = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert result.attempted > 0
    assert result.failed == 0
