import math

from fmc.utils.jit import compile_kernel


def test_function_without_a_cache_location_compiles_with_numpy_error_model():
    divide = compile_kernel(eval("lambda numerator, denominator: numerator / denominator"))
    assert divide(1.0, 0.0) == math.inf
