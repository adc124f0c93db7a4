import pytest

from incumbent import InputError
from incumbent_adapters.tabular.readers import from_frame


def test_the_first_cell_that_is_no_number_is_named():
    table = from_frame({"cost": ["1", *(f"word {k}" for k in range(200))]})
    with pytest.raises(InputError, match="line 2 has 'word 0' under 'cost'"):
        table.numbers(["cost"])
