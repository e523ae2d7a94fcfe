import os
import re
from pathlib import Path

import pytest
from new_process import run_python

EXAMPLES = Path(__file__).parents[1] / "examples"


def run_example(example, directory):
    return run_python(EXAMPLES / example, directory=directory)


def test_quickstart_needs_no_optional_package(tmp_path, tmp_path_factory, monkeypatch):
    stub_directory = tmp_path_factory.mktemp("hidden")
    for name in ("cv2", "dask", "matplotlib", "pandas", "polars", "pyarrow"):
        (stub_directory / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
    monkeypatch.setenv("PYTHONPATH", str(stub_directory), prepend=os.pathsep)
    output = run_example("quickstart.py", tmp_path)
    assert float(re.search(r"held-out tumours: ([\d.]+)%", output)[1]) > 92
    assert "Kruskal-Wallis p" in output
    assert not list(tmp_path.iterdir())


def test_pictures_example_saves_figure(tmp_path):
    image = pytest.importorskip("matplotlib.image")
    run_example("pictures.py", tmp_path)
    assert image.imread(tmp_path / "pictures.png")[..., :3].std() > 0.1


def test_forecast_example_beats_linear_model_and_saves_figure(tmp_path):
    image = pytest.importorskip("matplotlib.image")
    linear_rmse, gabel_rmse = map(
        float, re.findall(r"RMSE of .*: ([\d.]+)", run_example("forecast.py", tmp_path))
    )
    assert gabel_rmse < linear_rmse / 5
    assert image.imread(tmp_path / "forecast.png")[..., :3].std() > 0.1


def test_insurance_example_explains_most_of_explainable_deviance(tmp_path):
    output = run_example("insurance_pricing.py", tmp_path)
    *models, truth = map(float, re.findall(r"([\d.]+)% of deviance", output))
    assert min(models) > 0.75 * truth > 0


def test_credit_example_has_violations_only_without_constraints(tmp_path):
    output = run_example("credit_scoring.py", tmp_path)
    unconstrained, constrained = map(float, re.findall(r"violations for ([\d.]+)%", output))
    assert unconstrained > constrained == 0


def test_demand_example_forecasts_as_well_as_it_reports(tmp_path):
    pytest.importorskip("pandas")
    output = run_example("forecast_demand.py", tmp_path)
    _, oob_rmse, forecast_rmse, mean_rmse = map(float, re.findall(r"RMSE .*: ([\d.]+)", output))
    assert "Validated by time" in output
    assert forecast_rmse == pytest.approx(oob_rmse, rel=0.25)
    assert forecast_rmse < mean_rmse / 4
