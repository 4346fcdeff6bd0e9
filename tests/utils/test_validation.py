import math

import numpy as np
import pytest

from fmc.utils.validation import InputError, validate_positive_int


@pytest.mark.parametrize("value", [1000, 1e3, np.int64(1000)])
def test_integral_number_is_converted_to_int(value):
    result = validate_positive_int("budget", value, maximum=1000)
    assert type(result) is int
    assert result == 1000


@pytest.mark.parametrize("value", [0, -1, 1.5, True, "3", None, math.nan, math.inf])
def test_other_values_are_rejected_by_name(value):
    with pytest.raises(InputError, match="budget must be an integer of at least 1"):
        validate_positive_int("budget", value)


def test_value_above_the_maximum_is_rejected():
    with pytest.raises(InputError, match="at most 1,000, not 1,001"):
        validate_positive_int("budget", 1001, maximum=1000)
