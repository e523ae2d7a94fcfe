"""The command that regenerates the papers' tables."""

import re
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file, load_iris
from sklearn.metrics.pairwise import rbf_kernel


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benches")
    return import_module("papers")


def test_every_table_has_placeholder_in_page(papers):
    tables = papers.tables(svmguide1=None, quick=True)
    assert "svmguide1 was not run" in tables["GA-BEL, Table 4"]
    published, measured = re.search(
        r"\| BELC .*\| (\d+) / (\d+)", tables["BELC, Table 6: pima"]
    ).groups()
    assert (published, int(measured)) == ("74", pytest.approx(76, abs=5))

    before = papers.PAGE.read_text(encoding="utf-8")
    after = papers.rewrite(before, tables)
    placeholders = re.compile(r"<!-- .*? -->\n(.*?)<!-- end -->", re.DOTALL)
    assert [table.strip() for table in placeholders.findall(after)] == list(tables.values())
    assert placeholders.sub("", after) == placeholders.sub("", before)


def test_svmguide1_is_read_from_libsvm_format(papers, tmp_path):
    with pytest.raises(SystemExit, match="neither svmguide1"):
        papers.read_svmguide1(tmp_path)
    X, y = load_iris(return_X_y=True)
    for name, rows in {"svmguide1": slice(60), "svmguide1.t": slice(60, None)}.items():
        dump_svmlight_file(X[rows], y[rows], str(tmp_path / name), zero_based=False)
    X_loaded, labels = papers.read_svmguide1(tmp_path)
    np.testing.assert_allclose(X_loaded, X)
    np.testing.assert_array_equal(labels, y)


def test_ls_svm_meets_optimality_conditions(papers):
    X, y = load_iris(return_X_y=True)
    model = papers.LSSVM(C=3).fit(X, y)
    outputs = rbf_kernel(X, gamma=1 / (4 * X.var())) @ model.dual_coef_ + model.intercept_
    np.testing.assert_allclose(model.dual_coef_, 3 * (2 * np.eye(3)[y] - 1 - outputs), atol=1e-9)
    np.testing.assert_allclose(model.dual_coef_.sum(axis=0), 0, atol=1e-9)
    np.testing.assert_array_equal(model.predict(X), outputs.argmax(axis=1))
