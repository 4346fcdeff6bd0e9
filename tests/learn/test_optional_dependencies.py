import pytest

import fmc
from fmc.learn.optional_dependencies import require_learn_extra


def test_missing_module_is_reported_with_the_install_command():
    with pytest.raises(fmc.InputError, match=r"torch .* pip install torch"), require_learn_extra():
        raise ModuleNotFoundError(name="torch")
