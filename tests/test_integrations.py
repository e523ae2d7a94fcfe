"""belrs with shap, Dask, metadata routing, OpenCV, ONNX Runtime and threadpoolctl."""

import warnings
from decimal import Decimal

import cv2
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import shap
import sklearn
import threadpoolctl
from belrs import GABEL, GABELRegressor
from belrs._parameters import resolve_n_jobs
from belrs.faces._images import read_gray_image
from dask.distributed import Client
from estimators import every_estimator, make_separated_classes
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from sklearn.model_selection import cross_validate

FAST = {"effort": 0.1, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame({"x": rng.normal(size=300), "key": rng.integers(20, size=300)})


@pytest.fixture(scope="module")
def model(frame):
    return GABEL(**FAST).fit(frame[["x"]], frame.x > 0)


@pytest.mark.parametrize(
    "levels",
    [["a", "b"], [True, False], [3, 7], [Decimal(1), Decimal(2)], pd.interval_range(0, 2)],
    ids=["text", "boolean", "integer", "decimal", "interval"],
)
def test_shap_scatter_accepts_missing_category(levels, frame):
    X = frame[["x"]].assign(level=pd.Categorical.from_codes(frame.key % 3 - 1, levels))
    fitted = GABELRegressor(**FAST).fit(X, frame.x + frame.key % 3)
    explanation = shap.Explanation(**vars(fitted.explain(X[:60])))
    plt.switch_backend("agg")
    shap.plots.scatter(explanation[:, "level"], show=False)
    assert len(plt.gcf().axes[0].collections[0].get_offsets()) >= X.level[:60].count()
    shap.plots.scatter(explanation[:, "x"], color=explanation[:, "level"], show=False)
    plt.close("all")


@every_estimator
def test_sample_weight_is_routed_by_default(make):
    X, y = make_separated_classes()
    with sklearn.config_context(enable_metadata_routing=True):
        result = cross_validate(
            make(), X, y, cv=2, params={"sample_weight": y != 0}, return_estimator=True
        )
    assert 0 not in result["estimator"][0].predict(X)
    assert result["test_score"].min() > 0.9


def test_threadpool_limits_set_default_thread_count():
    initial_count = resolve_n_jobs(None)
    for limit in 1, 3:
        with threadpoolctl.threadpool_limits(limit):
            assert resolve_n_jobs(None) == resolve_n_jobs(-1) == limit
            assert resolve_n_jobs(2) == 2
    with threadpoolctl.threadpool_limits(1, user_api="blas"):
        assert resolve_n_jobs(None) == initial_count
    assert [each["user_api"] for each in threadpoolctl.threadpool_info()].count("belrs") == 1


def test_later_environment_change_keeps_default_thread_count(monkeypatch):
    initial_count = resolve_n_jobs(None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # As a local Dask cluster does.
    assert resolve_n_jobs(None) == resolve_n_jobs(-1) == initial_count


def test_persisted_shuffle_accepts_computed_labels(frame):
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=1, threads_per_worker=1, processes=False, **options):
        shuffled = dd.from_pandas(frame, 3).shuffle("key")
        persisted = shuffled.persist()
        y = persisted.x.compute().to_numpy() > 0
        assert GABEL(**FAST).fit(persisted[["x"]], y).score(frame[["x"]], frame.x > 0) > 0.95
        with pytest.raises(ValueError, match="different orders"):
            GABEL(**FAST).fit(shuffled[["x"]], y)


@pytest.mark.parametrize(
    "transform",
    [
        lambda table: table.repartition(npartitions=7),
        lambda table: table.repartition(npartitions=2).query("key > 5"),
        lambda table: table.merge(table[["key"]].drop_duplicates()),
        lambda table: table.sort_values("x"),
    ],
    ids=["repartition", "filter", "merge", "sort"],
)
def test_assign_pairs_predictions_with_rows(transform, frame, model, tmp_path):
    dd.from_pandas(frame.assign(unused=1.0), 4).to_parquet(tmp_path)
    table = transform(dd.read_parquet(tmp_path))
    result = table.assign(p=model.predict(table[["x"]]))[["x", "p"]].compute()
    assert len(result) == len(table)
    assert_array_equal(result.p, model.predict(result[["x"]]))


def test_assign_to_other_frame_pairs_by_position(frame, model):
    predicted, expected = model.predict(dd.from_pandas(frame, 3)), model.predict(frame)
    other = frame[["key"]].set_index(frame.index + 1000)
    assert_array_equal(dd.from_pandas(other, 3).assign(p=predicted).compute().p, expected)
    assert_array_equal(other.assign(p=predicted).p, expected)


def test_explain_rejects_dask_frame_without_warning(frame, model):
    with warnings.catch_warnings(action="error"), pytest.raises(TypeError, match="compute"):
        model.explain(dd.from_pandas(frame, 2))


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1e-60, 1), (1, 1e-60)])
def test_onnx_keeps_centers_below_float32_range(x_scale, y_scale, frame):
    X, y = (frame[["x"]].to_numpy() + 5) * x_scale, (np.sin(frame.x) + 5) * y_scale
    fitted = GABELRegressor(**FAST).fit(X, y)
    session = onnxruntime.InferenceSession(fitted.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0], fitted.predict(X), rtol=1e-4)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["avif", "jpg", "webp"])
def test_file_orientation_matches_pillow(suffix, orientation, tmp_path):
    exif, path = Image.Exif(), tmp_path / f"image.{suffix}"
    exif[0x0112] = orientation
    gradient = np.add.outer(4 * np.arange(32), 2 * np.arange(48)).astype(np.uint8)
    Image.fromarray(gradient).convert("RGB").save(path, exif=exif)
    with Image.open(path) as image:
        assert_allclose(read_gray_image(path).astype(int), read_gray_image(image), atol=8)


@pytest.mark.parametrize("channel_count", [3, 4])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_wide_color_tiff_is_decoded(dtype, channel_count, tmp_path):
    pixels = np.random.default_rng(0).uniform(0, 200, (20, 30, channel_count)).astype(dtype)
    cv2.imwrite(tmp_path / "image.tiff", pixels, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    assert_array_equal(
        read_gray_image(tmp_path / "image.tiff"), read_gray_image(pixels[..., 2::-1])
    )
