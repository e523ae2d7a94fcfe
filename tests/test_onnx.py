"""`to_onnx`, run by ONNX Runtime."""

import json
import sys
from functools import partial

import belrs
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from belrs import BELPR, GABEL, GABELRegressor, _core, reference
from belrs._onnx.graph import OPSETS, Graph, declare_tensor
from belrs._onnx.network import add_scores
from estimators import CLASSIFIER_FACTORIES, assert_same, make_separated_classes
from frozen_models import FROZEN, read_rows
from generated_networks import PATHWAYS, draw_network
from hypothesis import given
from hypothesis import strategies as st
from reference_cases import assert_close
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError

ESTIMATOR_FACTORIES = CLASSIFIER_FACTORIES | {
    "no units": partial(GABEL, n_units=0),
    "regressor": partial(GABELRegressor, random_state=0),
}
every_estimator = pytest.mark.parametrize(
    "make", ESTIMATOR_FACTORIES.values(), ids=ESTIMATOR_FACTORIES
)
make_linear = ESTIMATOR_FACTORIES["no units"]


def create_session(proto):
    onnx.checker.check_model(proto, full_check=True)
    assert {node.domain for node in proto.graph.node} <= {"", "ai.onnx.ml"}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(proto.SerializeToString(), options)


def to_onnx_input(column, graph_input):
    if graph_input.type == "tensor(string)":
        return np.array(["" if pd.isna(value) else str(value) for value in column], object)
    column = pd.Series(list(column))  # by its values, whether or not it has a category dtype
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz and "UTC")
    return (column.dt.total_seconds() if column.dtype.kind == "m" else column).to_numpy(float)


def run_onnx(model, X):
    session = create_session(model.to_onnx())
    if not isinstance(X, pd.DataFrame):
        return session.run(None, {"X": np.float64(X)})
    pairs = zip(session.get_inputs(), X.items(), strict=True)
    return session.run(None, {each.name: to_onnx_input(c, each)[:, None] for each, (_, c) in pairs})


def assert_outputs_match(model, X, onnx_X=None):
    """`onnx_X` is `X` in the graph's input format, if the two differ."""
    outputs = run_onnx(model, X if onnx_X is None else onnx_X)
    if not is_classifier(model):
        return assert_close(outputs[0], model.predict(X), 1e-4)
    assert outputs[0].tolist() == model.predict(X).tolist()
    return assert_close(outputs[1], model.predict_proba(X), 1e-4)


def fit_model(make, X, signal):
    model = make()
    labels = np.array(["low", "middle", "high"])[np.digitize(signal, [0.5, 2])]
    return model.fit(X, labels if is_classifier(model) else 100 + 10 * signal)


@pytest.mark.parametrize("pathways", PATHWAYS, ids="+".join)
@given(data=st.data())
def test_scores_match_reference_and_core_for_any_network(pathways, data):
    """The generated rows are on the trees' bin edges, and one ulp above them."""
    state, X = data.draw(draw_network(pathways))
    graph = Graph.excluding_names([])
    scores_tensor = add_scores(graph, state, "X")
    signature = (
        [declare_tensor("X", float, ["n", X.shape[1]])],
        [declare_tensor(scores_tensor, float, ["n", "outputs"])],
    )
    opsets = [onnx.helper.make_opsetid(*each) for each in OPSETS.items()]
    proto = onnx.helper.make_model(graph.build("E", *signature), opset_imports=opsets, ir_version=8)
    actual = create_session(proto).run(None, {"X": X})[0]
    actual = state.get("target_centre", 0) + state.get("target_scale", 1) * actual
    assert_close(actual, reference.scores(state, X), 1e-10 if len(pathways) == 1 else 5e-5)
    assert_close(actual, _core.Network(state).scores(X, None), 5e-5)


@pytest.mark.parametrize("shape", [0, 1], ids=["euclidean", "manhattan"])
def test_empty_batch_gives_empty_outputs(shape):
    X, y = make_separated_classes()
    model = GABEL(n_units=20, random_state=0).fit(X, (X[:, 0] - 3) * (X[:, 3] + y - 1) > 0)
    saved_state = model._export_state()
    assert "network/radial/0/shape" in saved_state.arrays
    saved_state.arrays["network/radial/0/shape"] = np.array(shape, np.uint32)
    model._restore_state(saved_state)
    assert [each.shape for each in run_onnx(model, X[:0])] == [(0,), (0, 2)]


def test_readout_keeps_float64_weights():
    X, y = make_separated_classes()
    model = GABEL(n_units=20, random_state=0).fit(X, (X[:, 0] - 3) * (X[:, 3] + y - 1) > 0)
    weights = model.amygdala_weights_[:, :-1] - model.orbitofrontal_weights_
    assert (weights.astype(np.float32) != weights)[:, X.shape[1] :].any()
    constants = map(onnx.numpy_helper.to_array, model.to_onnx().graph.initializer)
    assert np.isin(weights, np.concatenate([each.ravel() for each in constants])).all()


@every_estimator
def test_array_is_one_input(make):
    X, y = make_separated_classes(300)
    signal = y + np.sin(2 * X[:, 3])
    X[::7, 1], X[:, 2] = np.nan, np.nan
    model = fit_model(make, X, signal)
    session = create_session(model.to_onnx())
    assert [(each.name, each.shape) for each in session.get_inputs()] == [("X", ["rows", 4])]
    names = ["label", "probabilities"] if is_classifier(model) else ["prediction"]
    assert [each.name for each in session.get_outputs()] == names
    assert_outputs_match(model, np.vstack([X, 5 * make_separated_classes(seed=1)[0]]))


def make_mixed_frame(n_rows, seed):
    rng = np.random.default_rng(seed)
    draws = rng.integers([3, 40, 3, 4, 2, 5], size=(n_rows, 6)).T
    seconds = rng.integers(60, size=n_rows)
    X = pd.DataFrame(
        {
            "price": rng.lognormal(size=n_rows),
            "colour": np.array(["red", "gr\u00fcn", "blue"])[draws[0]],
            "shop": [f"shop {n}" if row % 50 else f"stall {row}" for row, n in enumerate(draws[1])],
            "size": pd.Categorical.from_codes(draws[2], ["S", "M", "L", "XL"], ordered=True),
            "zone": pd.Categorical(100 * draws[3]),
            "gift": draws[4] == 1,
            "launch": pd.Categorical(pd.Timestamp("2020") + pd.to_timedelta(draws[5], "D")),
            # All within one ulp of a float32.
            "sent": pd.Timestamp("2024", tz="Asia/Tokyo") + pd.to_timedelta(seconds, "s"),
            "wait": pd.to_timedelta(rng.integers(9999, size=n_rows), "s"),
            "notes": np.nan,
        }
    )
    signal = (draws % 2).mean(axis=0) * 3 + (seconds > 30) * np.sin(X.price) * 2 - 0.5
    for name in ["price", "colour", "size", "sent"]:
        X[name] = X[name].mask(rng.random(n_rows) < 0.05)
    return X, signal


@every_estimator
def test_outputs_match_for_every_column_type(make):
    model, (X, _) = fit_model(make, *make_mixed_frame(900, 0)), make_mixed_frame(200, 1)
    X = X.astype(dict.fromkeys(["colour", "shop", "size", "zone", "launch"], object))
    X.loc[::5, ["colour", "shop", "size"]] = "unseen"
    X.loc[1::9, ["size", "zone", "notes"]] = "XL", 999, 3.0
    X.loc[2::9, ["shop", "zone", "launch", "wait"]] = None
    assert [each.name for each in model.to_onnx().graph.input] == list(X)
    assert_outputs_match(model, X)
    assert_outputs_match(model, X[:1])


@pytest.mark.parametrize(
    ("trained", "served"),
    [
        ([3, 40, None], ["3.0", "40", "nan"]),
        ([True, False, None], ["true", "0", "None"]),
        (["Dark red", " pale blue", "OFF WHITE"], ["Dark Red", "PALE BLUE", "off white"]),
        (["a", "b", "nan"], ["a", "b", ""]),
        (["NA", "EU", None], ["NA", "EU", "<NA>"]),
        (["a", "A", "a\0b"], ["a", "A", "a\0b"]),
        ([0.1, 2.0, 1e20], ["0.1", "2", "1e+20"]),
    ],
)
def test_str_and_json_spellings_match_category(trained, served):
    X = pd.DataFrame({"kind": pd.Categorical(list(trained) * 20)})
    model = make_linear().fit(X, [0, 1, 2] * 20)
    assert_outputs_match(model, X[:3], pd.DataFrame({"kind": served}))
    assert model.predict(X[:3]).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "make", [CLASSIFIER_FACTORIES["cortex"], make_linear], ids=["cortex", "no units"]
)
@pytest.mark.parametrize("ordered", [False, True])
def test_date_categories_are_passed_in_seconds(make, ordered):
    days = pd.to_datetime(
        ["1960-05-06 00:00:00.0", "2024-01-31 09:30:00.1", None, "2025"], format="ISO8601"
    )
    days = days.tz_localize("Asia/Tokyo")
    X = pd.DataFrame({"day": pd.Categorical(list(days[:3]) * 20, ordered=ordered)})
    assert_outputs_match(make().fit(X, [0, 1, 2, 0, 1, 1] * 10), pd.DataFrame({"day": days}))


def test_unlisted_spelling_is_unseen():
    model = make_linear().fit(pd.DataFrame({"colour": ["red", "blue"] * 20}), [0, 1] * 20)
    assert_outputs_match(
        model, pd.DataFrame({"colour": ["pink"]}), pd.DataFrame({"colour": [" Red"]})
    )


def test_array_with_text_has_input_per_column():
    X = np.array([[1.5, "red"], [2.5, "blue"], [0.5, "blue"]] * 10, object)
    model = make_linear().fit(X, [0, 1, 2] * 10)
    assert [each.name for each in model.to_onnx().graph.input] == ["x0", "x1"]
    assert_outputs_match(model, X, pd.DataFrame(X))


def test_only_invalid_input_names_are_changed():
    names = ["label", "label_", "", "_0", "_7", "a b/c:<d>\n", "\u4ef7\u683c", "X"]
    X, y = make_separated_classes(n_columns=len(names))
    X = pd.DataFrame(X, columns=names)
    proto = (model := CLASSIFIER_FACTORIES["cortex"]().fit(X, y)).to_onnx()
    assert [each.name for each in proto.graph.input] == ["label__", "label_", "_", *names[3:]]
    metadata = {each.key: json.loads(each.value) for each in proto.metadata_props}
    assert metadata == {"columns": names, "classes": [0, 1, 2]}
    assert_outputs_match(model, X)


@pytest.mark.parametrize(
    "labels", [[False, True], np.int8([-1, 5]), [0.0, 2.0], np.uint64([1, 2**63]), ["n\u00e9", "1"]]
)
def test_labels_keep_their_type(labels):
    X, y = make_separated_classes(n_classes=2)
    model = make_linear().fit(X, np.array(labels)[y])
    assert_outputs_match(model, X)
    assert type(run_onnx(model, X)[0].tolist()[0]) is type(model.classes_.tolist()[0])


def test_outputs_match_for_splits_on_category_pairs():
    rng = np.random.default_rng(0)
    roles, doors = rng.integers(30, size=(2, 8000))
    X = pd.DataFrame({"role": pd.Categorical(roles), "door": pd.Categorical(doors)})
    model = CLASSIFIER_FACTORIES["cortex"]().fit(X, rng.random((30, 30))[roles, doors] < 0.3)
    assert "network/trees/pairs" in model._export_state().arrays
    X = X[:500].astype(object)
    X.loc[::7, "role"], X.loc[::5, "door"] = 99, None
    assert_outputs_match(model, X, X.map(str))


def test_class_of_zero_weight_has_zero_probability():
    X, y = make_separated_classes()
    model = CLASSIFIER_FACTORIES["cortex"](class_weight={1: 0}).fit(X, y)
    assert_outputs_match(model, X)
    assert_same(run_onnx(model, X)[1][:, 1], np.zeros(len(X)))


@pytest.mark.parametrize(
    "format_value",
    [
        lambda n: f"Ksh{abs(n):.0f}",
        lambda n: f"{n:,.2f}" if n < 3000 else ">3,000",
        lambda n: f"{n:_.1f} \u20ac".replace(".", ",").replace("_", ".") if n < 3000 else "ask",
        lambda n: f"{n / 1000:.3f} kg" if n > 999 else f"{n:.1f} g",
    ],
)
def test_outputs_match_for_unseen_numbers_within_text(format_value):
    amounts = np.random.default_rng(0).lognormal(7, 1, 600) - 200
    X = pd.DataFrame({"amount": [*map(format_value, amounts[1:]), None]})
    model = GABELRegressor(effort=0.1, random_state=0).fit(X[:300], np.log(amounts[1:301] + 200))
    assert model.score(X[300:-1], np.log(amounts[301:] + 200)) > 0.6
    assert_outputs_match(model, X)
    assert run_onnx(model, X[:0])[0].shape == (0,)


def test_outputs_match_after_partial_fit():
    X, signal = make_mixed_frame(200, 0)
    assert_outputs_match(BELPR().partial_fit(X, signal > 1, classes=[False, True]), X)


@pytest.mark.parametrize(
    "path",
    [path for path in sorted(FROZEN.glob("*/*.belrs")) if path.stem != "faces"],
    ids=lambda path: f"{path.parent.name}/{path.stem}",
)
def test_outputs_match_for_frozen_model(path):
    X = onnx_X = read_rows(path)
    model = belrs.load(path)
    if path.stem in ("gabel-frame", "regressor"):
        X = X[model.feature_names_in_].replace({" Red": "red", "NORTH": "north"})
        onnx_X = X.assign(hour=pd.to_timedelta(X.hour + ":00"))
    if path.stem == "sales":
        onnx_X = X.assign(price=X.price.str.lstrip("$").astype(float))
    assert_outputs_match(model, X, onnx_X)


@pytest.mark.parametrize(
    "make", [CLASSIFIER_FACTORIES["cortex"], make_linear], ids=["cortex", "no units"]
)
def test_graph_omits_rare_levels(make):
    X, signal = make_mixed_frame(900, 0)
    X.loc[7, "shop"] = "sHOP 1"
    graph = fit_model(make, X, signal).to_onnx().SerializeToString()
    assert b"shop 1" in graph
    assert b"stall" not in graph
    assert b"sHOP" not in graph


def test_export_reports_missing_fit_or_dependency(monkeypatch):
    with pytest.raises(NotFittedError):
        GABEL().to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"\.\[onnx\]"):
        make_linear().fit(*make_separated_classes()).to_onnx()
