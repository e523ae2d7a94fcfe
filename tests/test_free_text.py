"""Free text: which columns have tokens, what is learned from them, and what is stored."""

import pickle
import uuid

import belrs
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from belrs import BELPR, GABEL, GABELRegressor, _core
from estimators import assert_same
from test_onnx import assert_outputs_match, create_session

LIMIT = _core.Vocabulary.MAX_TEXT_CHARACTERS
#: The filler words, then the word of each class; and the delimiter.
SCRIPTS = {
    "latin": ("the parcel came on monday and was left by our door late great", " "),
    "cyrillic": ("посылка пришла утром и лежала возле двери плохо Отлично", " "),
    "chinese": ("包 裹 今 天 早 上 到 了 我 们 家 门 口 很差 满意", ""),
    "japanese": ("荷物 が 今朝 とどき ました ドア の 前 ひどい サイコー", ""),
    "thai": ("พัสดุ มาถึง เมื่อเช้า ที่ หน้า ประตู บ้าน แย่มาก ยอดเยี่ยม", ""),
    "list": ("Drama Action Crime Western Musical War Sport Horror Family", "|"),
}
UNUSUAL_TEXTS = [
    "",
    " \t\n",
    "GREAT!!!late,,great",
    "\uff47\uff52eat\u3000\uff2cATE",
    "naïve İstanbul Straße ΟΔΟΣ 😀 great\0late",
    "满意great很差 ยอดเยี่ยม",
    "great" * 40,
    "x" * (LIMIT - 6) + " great",
    "é" * (LIMIT - 5) + " great late",
    "door " * 1500 + "z" * 600 + " late " + "y" * 3 * LIMIT + " great",
]


def make_reviews(script="latin", n_rows=400, seed=0):
    lexicon, delimiter = SCRIPTS[script]
    fillers, keywords = lexicon.split()[:-2], lexicon.split()[-2:]
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=n_rows)
    words = [rng.permutation([*rng.choice(fillers, 6), keywords[label]]) for label in y]
    columns = {"price": rng.normal(size=n_rows), "review": list(map(delimiter.join, words))}
    return pd.DataFrame(columns | {"shop": rng.choice(["north", "south"], n_rows)}), y


def make_classifier(**parameters):
    return GABEL(**{"effort": 0.2, "random_state": 0, "n_jobs": 1} | parameters)


def get_column_states(model):
    return model._get_model().schema.export_state()["columns"]


@pytest.fixture(scope="module")
def fitted():
    """Two text columns in several scripts. Only the titles repeat, so they are also a category."""
    X, y = make_reviews()
    other_script, _ = make_reviews("chinese")
    X["title"] = other_script.review.where(X.index % 4 > 0, "naïve ΟΔΟΣ 😀!")
    X.loc[::9, "review"] = None
    return make_classifier().fit(X, y), X, y


@pytest.mark.parametrize("script", SCRIPTS)
def test_keyword_is_learned_in_any_script(script):
    model = make_classifier().fit(*make_reviews(script))
    assert model.score(*make_reviews(script, seed=1)) > 0.97


def test_misspelled_names_are_learned_from_character_ngrams():
    rng, names = np.random.default_rng(0), ["philadelphia", "sacramento", "minneapolis"]
    y = rng.integers(3, size=900)
    texts = []
    for label in y:
        index, letter = rng.integers([10, 26])
        texts.append(names[label][:index] + chr(97 + letter) + names[label][index + 1 :])
    X = pd.DataFrame({"city": texts})
    assert GABELRegressor(random_state=0).fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.9


@pytest.mark.parametrize(
    "make_value",
    [
        lambda rng: str(uuid.UUID(bytes=rng.bytes(16))),
        lambda rng: rng.bytes(20).hex(),
        lambda rng: "".join(map(chr, rng.integers(97, 123, 12))),
        lambda rng: f"customer_{rng.bytes(4).hex()}@example.com",
        lambda rng: f"{rng.choice(['north', 'south', 'upper'])} district {rng.integers(30)}",
    ],
    ids=["uuid", "hash", "letters", "address", "frequent values"],
)
def test_ids_and_frequent_values_have_no_tokens(make_value):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"value": [make_value(rng) for _ in range(3000)]})
    model = make_classifier().fit(X, rng.integers(2, size=3000))
    assert get_column_states(model)[0]["kind"] != "free_text"


def test_overrides_select_text_or_category():
    X, y = make_reviews()
    model = make_classifier(text_features=["shop"], categorical_features=["review"]).fit(X, y)
    assert [state["kind"] for state in get_column_states(model)] == ["number", "text", "free_text"]
    with pytest.raises(ValueError, match="column 'review' is in text_features, which only"):
        BELPR(text_features=["review"]).fit(X, y)


def test_declared_text_without_frequent_token_is_ignored():
    X = pd.DataFrame({"x": np.arange(40.0), "note": ["one", "two", *[None] * 38]})
    model = make_classifier(text_features=["note"]).fit(X, X.x > 20)
    assert get_column_states(model)[1]["tokens"] == []
    assert_outputs_match(model, X)


def test_scores_are_identical_from_any_container_and_batch(fitted):
    model, X, _ = fitted
    X = pd.concat([X[:40], X[: len(UNUSUAL_TEXTS)].assign(review=UNUSUAL_TEXTS)])
    expected, records = model.decision_function(X), pl.from_pandas(X).to_dicts()
    for table in pl.from_pandas(X), pa.table(X), records, X.astype({"review": "category"}):
        assert_same(model.decision_function(table), expected)
    assert_same(np.concatenate(list(map(model.decision_function, records))), expected)
    assert_same(model.decision_function(records[:5]), expected[:5])
    assert_same(model.decision_function(dd.from_pandas(X[:40], 3)).compute(), expected[:40])
    assert model.predict(X[:0]).shape == (0,)


def test_missing_and_invalid_text_is_read(fitted):
    model, X, _ = fitted
    record = X.iloc[1].to_dict()
    values = [None, np.nan, "", "  ", "\ud800"]
    scores = model.decision_function([record | {"review": value} for value in values])
    assert len(set(scores)) == 1
    assert model.decision_function(X[1:2].assign(review=np.nan).iloc[[0] * 40])[0] == scores[0]
    with pytest.raises(TypeError, match="column 'review' holds nested values"):
        model.predict(record | {"review": ["great"]})


def test_text_is_cut_at_character_limit(fitted):
    model, X, _ = fitted
    texts = ["great", " " * (LIMIT - 5) + "greatest", "", " " * LIMIT + "great"]
    whole, cut, empty, beyond = model.decision_function(X.iloc[[1] * 4].assign(review=texts))
    assert whole == cut > empty == beyond


def test_model_does_not_depend_on_thread_count():
    X, y = make_reviews(n_rows=1500)
    first, second = (make_classifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_same(first.decision_function(X), second.decision_function(X))


def test_dask_fit_has_vocabulary_of_in_memory_fit(fitted):
    model, X, y = fitted
    table = dd.from_pandas(X.assign(y=y), 4)
    on_dask = make_classifier().fit(table.drop(columns="y"), table.y)
    assert get_column_states(on_dask) == get_column_states(model)
    assert on_dask.score(X, y) > 0.95


def test_saved_and_pickled_models_keep_scores(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model")
    for restored in belrs.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_same(restored.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("tokens", "weights"), [(["a", "a"], [1, 1]), (["a"], []), (["a"], [0])], ids=str
)
def test_invalid_vocabulary_is_rejected(tokens, weights):
    with pytest.raises(ValueError, match="a vocabulary needs"):
        _core.Vocabulary(tokens, weights)


def test_no_token_with_fewer_than_three_weighted_rows_is_stored(tmp_path):
    X, y = make_reviews()
    X.loc[:1, "review"] = "zyxwv zyxwv zyxwv"
    X.loc[2:4, "review"] += " qjqjq"
    X.loc[5:7, "review"] += " vkvkv"
    model = make_classifier().fit(X, y, sample_weight=X.index != 7)
    model.save(tmp_path / "model")
    serialized = (tmp_path / "model").read_bytes() + pickle.dumps(model)
    assert [word in serialized for word in (b"zyxw", b"qjqj", b"vkvk")] == [False, True, False]


def test_explanation_attributes_tokens_to_their_column():
    X, y = make_reviews()
    model = make_classifier().fit(X, y)
    explanation = model.explain(X[:50])
    assert explanation.values.shape == (50, 3)
    total = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(total, model.decision_function(X[:50]), atol=1e-4)
    assert explanation.data[:, 1].tolist() == X.review[:50].tolist()
    assert model.feature_importances_[1] > 0.9
    assert len(model.get_stimulus_names()) == model.stimuli(X[:2]).shape[1]


def test_onnx_matches_on_unusual_text(fitted, capfd):
    model, X, _ = fitted
    unusual = X[: len(UNUSUAL_TEXTS)].assign(review=UNUSUAL_TEXTS, title=UNUSUAL_TEXTS[::-1])
    assert_outputs_match(model, pd.concat([X[:60], unusual]))
    session = create_session(model.to_onnx())
    dtypes = {"tensor(string)": object, "tensor(double)": float}
    empty = {each.name: np.empty((0, 1), dtypes[each.type]) for each in session.get_inputs()}
    assert session.run(["probabilities"], empty)[0].shape == (0, 2)
    assert not capfd.readouterr().err


def test_token_weights_list_keywords_first():
    X, y = make_reviews()
    weights = make_classifier().fit(X, y).get_token_weights("review", n_tokens=5)
    assert len(weights) == 5
    assert (min(weights, key=weights.get), max(weights, key=weights.get)) == ("late", "great")
    assert weights["late"] < 0 < weights["great"]
    regressor = GABELRegressor(random_state=0).fit(X, 1000.0 * y)
    assert 100 < regressor.get_token_weights(1)["great"] < 2000


def test_token_weights_have_one_value_per_class(fitted):
    _, X, y = fitted
    model = make_classifier().fit(X, np.where(X.title.str.contains("😀"), 2, y))
    assert model.get_token_weights("review")["great"].argmax() == 1
    assert model.get_token_weights("title", n_tokens=None)["naïve"].argmax() == 2
    with pytest.raises(ValueError, match=r"free text, one of \['review', 'title'\], got 'shop'"):
        model.get_token_weights("shop")
