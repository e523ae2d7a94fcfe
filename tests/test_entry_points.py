"""Each documented entry point, as the first use of belrs in a new process.

Other tests share their imports, which hides bugs in import order and lazy initialization.
"""

import pickle

import pytest
from belrs import GABEL
from estimators import make_separated_classes
from new_process import run_python

DATA_SETUP = """
import numpy as np
y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 4)) + 7 * np.eye(4)[y]
"""
PROGRAMS = {
    "estimators on threads": """
from concurrent.futures import ThreadPoolExecutor
from belrs import BELC, BELPR, GABEL
models = [GABEL(verbose=True), GABEL("weights", verbose=True), BELPR(), BELC()]
with ThreadPoolExecutor(4) as pool:
    assert min(pool.map(lambda model: model.fit(X, y).score(X, y), models)) > 0.9
""",
    "regressor": "import belrs; assert belrs.GABELRegressor().fit(X, y).score(X, y) > 0.9",
    "load": "import belrs; assert belrs.load('model.belrs').score(X, y) > 0.9",
    "pickle": "import pickle; assert pickle.load(open('model.pickle', 'rb')).score(X, y) > 0.9",
    "compare": """
from belrs import *
assert "GABEL" in str(compare({"GABEL": GABEL(), "BELC": BELC()}, X, y, n_trials=2))
""",
    "plot": """
from belrs.plot import fitness_curve
import belrs
assert fitness_curve(belrs.load("model.belrs")).lines
""",
    "reference": "import belrs; assert belrs.reference.__all__",
    "dask on threads": """
from concurrent.futures import ThreadPoolExecutor
import belrs, dask.array as da
lazy = da.from_array(X, (30, 4))
with ThreadPoolExecutor(4) as pool:
    assert min(pool.map(lambda _: belrs.GABEL().fit(lazy, y).score(lazy, y), range(4))) > 0.9
""",
}


@pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)
def test_entry_point_works_in_new_process(program, tmp_path):
    model = GABEL(random_state=0).fit(*make_separated_classes())
    model.save(tmp_path / "model.belrs")
    (tmp_path / "model.pickle").write_bytes(pickle.dumps(model))
    run_python("-c", DATA_SETUP + program, directory=tmp_path)
