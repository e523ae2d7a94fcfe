"""Model files of every format load completely and reproduce their recorded scores."""

import json
import shutil
from pathlib import Path

import belrs
import numpy as np
import pandas as pd
import pytest
from estimators import assert_same
from frozen_models import FACE_FEATURES, FROZEN, describe_model, read_rows
from test_model_file import encode_npy, rewrite_archive

FILES = sorted(FROZEN.glob("*/*.belrs"))
#: Release 0.1 fitted this one to a table of thresholds, so that it has step units.
WITH_STEPS = FROZEN / "format-1-steps" / "gabel.belrs"
#: Importances and history are saved values. Outputs are float32, and vary with the SIMD level.
TOLERANCES = {
    "importances": 1e-9,
    "history": 1e-12,
    "scores": 1e-3,
    "probabilities": 1e-3,
    "predictions": 1e-3,
    "intervals": 1e-2,
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_frozen_file_reproduces_recorded_outputs(path, tmp_path):
    expected = json.loads(path.with_suffix(".json").read_text())
    model, X = belrs.load(path), read_rows(path)
    actual = describe_model(model, X)
    # A later release may have more parameters.
    assert actual["parameters"].items() >= expected["parameters"].items()
    assert actual["equal"] == expected["equal"]
    outputs = actual["close"]
    if path.stem == "faces":
        # OpenCV's rounding varies with its version and the CPU, which flips some LBP codes.
        np.testing.assert_allclose(outputs["scores"], expected["close"]["scores"], atol=0.2)
        features = read_rows(FACE_FEATURES / path.parent.name)
        outputs = describe_model(model.classifier_, features)["close"]
    for key, values in expected["close"].items():
        np.testing.assert_allclose(outputs[key], values, atol=TOLERANCES[key], err_msg=key)
    model.save(tmp_path / "again")
    assert describe_model(belrs.load(tmp_path / "again"), X) == actual


def test_format_1_keeps_weights_and_has_no_oob_score():
    model = belrs.load(WITH_STEPS)
    with np.load(WITH_STEPS) as file:
        assert len(file["network/step_inputs"]) > 0
        for name in ("amygdala_weights", "orbitofrontal_weights", "orbitofrontal_bias"):
            assert_same(getattr(model, f"{name}_"), file[f"network/{name}"])
    assert not hasattr(model, "oob_score_")


@pytest.mark.parametrize("threshold", [-9, -0.3, 0, 0.4, 9])
def test_format_1_step_units_keep_thresholds(threshold, tmp_path):
    with np.load(WITH_STEPS) as file:
        n_inputs, n_radial = len(file["network/fill"]), len(file["network/centres"])
        assert len(file["network/flagged_columns"]) > 0
    n_stimuli, threshold = 2 * n_inputs + n_radial, np.float32(threshold)
    arrays = {
        "step_inputs": np.arange(n_inputs, dtype=np.uint32),
        "step_thresholds": np.full(n_inputs, threshold),
        "amygdala_weights": np.zeros((3, n_stimuli + 1)),
        "orbitofrontal_weights": np.zeros((3, n_stimuli)),
    }
    changes = {f"network/{name}.npy": encode_npy(array) for name, array in arrays.items()}
    source = Path(shutil.copy(WITH_STEPS, tmp_path))
    model = belrs.load(rewrite_archive(source, lambda _, members: members.update(changes)))

    X = read_rows(WITH_STEPS)
    # The first four columns are numbers, so their steps' edges come first.
    edges = model._get_model().network.state()["trees/edges"][:4].clip(-1e300, 1e300)
    boundary_values = [np.nextafter(edges, -np.inf), edges, np.nextafter(edges, np.inf)]
    X = pd.concat(
        [X, X[:3].assign(**dict(zip(X.columns, np.transpose(boundary_values), strict=False)))]
    )
    S = model.stimuli(X)
    assert_same(S[:, -n_inputs:] == 1, S[:, :n_inputs].astype(np.float32) > threshold)
