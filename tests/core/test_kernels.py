import ast
import re
from pathlib import Path

import revealed


def powers_in_kernels(source):
    for function in ast.walk(ast.parse(source)):
        decorators = " ".join(map(ast.unparse, getattr(function, "decorator_list", [])))
        if re.search("njit|compiled|kernel", decorators):
            yield from (node for node in ast.walk(function) if isinstance(getattr(node, "op", 0), ast.Pow))


def test_no_kernel_rounds_by_what_was_compiled_before_it():
    """numba compiles ``**`` once, with the fastmath flags of whoever asks first. Use ``np.square``."""
    assert len(list(powers_in_kernels("@numba.njit\ndef f(x): return x**2 + 1"))) == 1
    for path in Path(revealed.__file__).parent.rglob("*.py"):
        assert not [node.lineno for node in powers_in_kernels(path.read_text(encoding="utf-8"))], path
