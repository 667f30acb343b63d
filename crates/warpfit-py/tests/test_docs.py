"""Runs the Python examples of the manual."""

import doctest
import re
import runpy
from pathlib import Path

import warpfit

ROOT = Path(__file__).parents[3]

# What the examples leave to the reader.
PRELUDE = """
import kernels
from hypothesis import given
from warpfit import FakeTensor, strategies

matmul = kernels.matmul()
n = 100_000
x = FakeTensor("float32", (n,))

def my_layer(tensor):
    scale[(8,)](tensor, n, BLOCK=1024, num_warps=32)

def my_warps(columns):
    return 16
"""


def blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


def run(text, folder):
    # Triton reads a kernel's source from its file.
    script = folder / "example.py"
    script.write_text(text, "utf-8")
    return runpy.run_path(str(script))


def test_the_python_page(gpu, said, tmp_path):
    gpu("mi300x")
    programs = [block for block in blocks("python.md") if not block.startswith(">>>")]
    names = run(PRELUDE + "\n".join(programs), tmp_path)
    assert any("num_warps 32 → 16" in line for line in said())
    tests = [value for name, value in names.items() if name.startswith("test_")]
    assert len(tests) == 2
    for test in tests:
        test()


def test_the_interactive_examples():
    text = "\n".join(block for block in blocks("python.md") if block.startswith(">>>"))
    test = doctest.DocTestParser().get_doctest(text, {"warpfit": warpfit}, "python.md", None, 0)
    result = doctest.DocTestRunner().run(test)
    assert result.attempted > 0 and result.failed == 0
