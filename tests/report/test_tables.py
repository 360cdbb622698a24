import pytest
from rich.console import Console

import bittrue
from bittrue.report.tables import prediction_table, table

NAME = "[red]a[/] :cat: \x1b[2J\n"


@pytest.mark.parametrize(
    "shown", [table([""], [[NAME]], NAME), prediction_table(NAME, [bittrue.Prediction(0, NAME, 1)])]
)
def test_names_are_never_markup_or_escapes(shown):
    console = Console(width=80, force_terminal=False)
    with console.capture() as captured:
        console.print(shown)
    assert captured.get().count(r"[red]a[/] :cat: \x1b[2J\n") == 2
