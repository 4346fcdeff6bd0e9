import pickle
import sys

import pytest

from fmc import InputError
from fmc.utils.user_modules import load_module, parse_function_reference


@pytest.fixture
def script_path(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    path = tmp_path / "user_script.py"
    path.write_text("def double(x):\n    print('called')\n    return 2 * x\n")
    yield path
    sys.modules.pop(path.stem, None)


def test_file_function_pickles_and_prints_to_stderr(script_path, capsys):
    function = pickle.loads(pickle.dumps(parse_function_reference(f"{script_path}:double")))
    assert function(4) == 8
    assert tuple(capsys.readouterr()) == ("", "called\n")


def test_other_text_is_not_a_function_reference():
    assert parse_function_reference("Sphere") is None


def test_missing_function_error_lists_the_available_functions(script_path):
    with pytest.raises(InputError, match=r"no function triple\. It has: double"):
        parse_function_reference(f"{script_path}:triple")


def test_module_directory_is_added_to_the_import_path(script_path):
    load_module(str(script_path))
    assert sys.modules["user_script"].double(1) == 2
    assert sys.path[0] == str(script_path.parent)


def test_missing_file_is_rejected(script_path):
    with pytest.raises(InputError, match="There is no file"):
        load_module(str(script_path.with_name("missing.py")))


def test_file_named_like_an_imported_module_is_rejected(script_path):
    with pytest.raises(InputError, match="another module is named sys"):
        load_module(str(script_path.rename(script_path.with_name("sys.py"))))
