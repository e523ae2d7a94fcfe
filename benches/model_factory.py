"""The models that the benchmarks compare, by name.

belrs                      the default
belrs_0.1                  the same, named for a run with that release installed
belrs:effort=10
belrs:without=trees        omit a base learner, named by its key in pathway_weights_
belrs:only=trees           use one base learner: direct, radial or trees
belrs:search=none          no constructed features
belrs:search=pairs         the screen of pairs alone, without the GA
belrs:search=random        as many random formulas in place of the GA's children
optuna:effort=10           LightGBM, tuned for as long as belrs:effort=10 took on the table
lightgbm, xgboost, catboost, svc, svc_grid, random_forest, extra_trees
"""

from functools import partial

import belrs
import common
import pandas as pd
from sklearn import ensemble
from sklearn.model_selection import GridSearchCV

BASE_LEARNERS = ("direct", "radial", "trees")
SEARCH_PARAMETERS = {
    None: {},
    "none": {"max_constructed_features": 0},
    "pairs": {"crossover_rate": 0.0, "mutation_rate": 0.0},
    "random": {},
}
PEERS = ("lightgbm", "xgboost", "catboost", "svc", "svc_grid", "random_forest", "extra_trees")


def parse_name(name):
    """A model's family and its options."""
    family, _, options = name.partition(":")
    return family, dict(option.split("=") for option in options.split(",") if option)


def is_belrs(name):
    return name.startswith("belrs")


def create_model(name, X, is_classification=True, seed=0):
    """An unfitted model for tables like `X`."""
    family, options = parse_name(name)
    if is_belrs(family):
        return create_belrs_model(
            belrs.GABEL if is_classification else belrs.GABELRegressor, seed, **options
        )
    kind = "Classifier" if is_classification else "Regressor"
    match name:
        case "lightgbm":
            return common.create_lightgbm(kind)
        case "xgboost":
            return common.create_xgboost(kind)
        case "catboost":
            return CatBoost(kind, seed)
        case "svc":
            return common.create_svc()
        case "svc_grid":
            gammas = [factor / X.shape[1] for factor in (0.25, 1, 4)]
            grid = {"svc__C": [1, 10, 100], "svc__gamma": gammas}
            return GridSearchCV(common.create_svc(), grid, cv=3, n_jobs=-1)
        case "random_forest" | "extra_trees":
            forest = getattr(ensemble, name.title().replace("_", "") + kind)
            return forest(n_jobs=-1, random_state=seed)
    raise SystemExit(f"no model named {name}")


def create_belrs_model(estimator, seed, effort=None, without=None, only=None, search=None):
    params = ({"effort": float(effort)} if effort else {}) | SEARCH_PARAMETERS[search]
    ablations = {"random_formulas": True} if search == "random" else {}
    if learner := without or only:
        index = BASE_LEARNERS.index(learner)
        enabled = ((other == index) == bool(only) for other in range(len(BASE_LEARNERS)))
        ablations["pathways"] = tuple(enabled)
    if ablations:

        class AblatedEstimator(estimator):
            def _build_trainer(self):
                return partial(super()._build_trainer(), **ablations)

        return AblatedEstimator(random_state=seed, **params)
    return estimator(random_state=seed, **params)


class CatBoost:
    """CatBoost at its defaults. It needs `cat_features`, and rejects missing values in them."""

    def __init__(self, kind, seed):
        import catboost

        make_model = getattr(catboost, f"CatBoost{kind}")
        self.model = make_model(random_seed=seed, verbose=False, allow_writing_files=False)

    def fit(self, X, y):
        self.categories = list(X.select_dtypes("category")) if isinstance(X, pd.DataFrame) else []
        self.model.fit(self.encode_categories(X), y, cat_features=self.categories)
        return self

    def encode_categories(self, X):
        codes = {name: X[name].cat.codes for name in self.categories}
        return X.assign(**codes) if codes else X

    def predict(self, X):
        return self.model.predict(self.encode_categories(X)).ravel()

    def predict_proba(self, X):
        return self.model.predict_proba(self.encode_categories(X))
