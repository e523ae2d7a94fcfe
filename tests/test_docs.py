"""The examples in the README, the manual and the docstrings."""

import doctest
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import belrs
import matplotlib.pyplot as plt
import pytest

pytestmark = pytest.mark.filterwarnings("error::belrs.DataWarning")
ROOT = Path(__file__).parents[1]
CODE_BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if CODE_BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def _use_tmp_path_and_headless_backend(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    plt.switch_backend("agg")
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_code_blocks_run(page):
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in CODE_BLOCK.finditer(text):
        # Padding makes traceback line numbers match the page.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], page, "exec"), namespace)


def test_doctests_pass():
    names = [module.name for module in pkgutil.walk_packages(belrs.__path__, "belrs.")]
    results = [doctest.testmod(import_module(name), verbose=False) for name in ["belrs", *names]]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
