import threading

from fmc.parallel.handler import make_picklable_error


def test_unpicklable_exception_becomes_a_runtime_error_with_its_notes():
    original = KeyError("missing")
    original.lock = threading.Lock()
    original.add_note("first note")
    error = make_picklable_error(original)
    assert type(error) is RuntimeError
    assert str(error) == "KeyError: 'missing'"
    assert error.__notes__[0] == "first note"
    assert error.__notes__[1].startswith("Traceback in the worker")
