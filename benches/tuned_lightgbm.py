"""LightGBM tuned by Optuna within a time budget."""

import common
import lightgbm
import optuna
from sklearn.model_selection import train_test_split

# The first trial has LightGBM's defaults, so that even one trial gains from early stopping.
DEFAULTS = {
    "learning_rate": 0.1,
    "num_leaves": 31,
    "min_child_samples": 20,
    "colsample_bytree": 1.0,
    "subsample": 1.0,
    "reg_lambda": 1e-3,
    "cat_smooth": 10.0,
}


def suggest_params(trial):
    return {
        "learning_rate": trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
        "num_leaves": trial.suggest_int("num_leaves", 4, 256, log=True),
        "min_child_samples": trial.suggest_int("min_child_samples", 2, 200, log=True),
        "colsample_bytree": trial.suggest_float("colsample_bytree", 0.3, 1.0),
        "subsample": trial.suggest_float("subsample", 0.5, 1.0),
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-3, 100, log=True),
        "cat_smooth": trial.suggest_float("cat_smooth", 1, 200, log=True),
    }


class TunedLightGBM:
    """Trials stop early on a 20% validation split, and the best is refitted on all rows.

    The last trial and the refit exceed `timeout`, so report the measured time of `fit`.
    """

    def __init__(self, timeout, is_classification, seed):
        self.timeout, self.is_classification, self.seed = timeout, is_classification, seed

    def create_booster(self, params, n_estimators):
        model = common.create_lightgbm("Classifier" if self.is_classification else "Regressor")
        bagging = int(params["subsample"] < 1)
        return model.set_params(n_estimators=n_estimators, subsample_freq=bagging, **params)

    def fit(self, X, y):
        X_train, X_valid, y_train, y_valid = train_test_split(
            X,
            y,
            test_size=0.2,
            stratify=y if self.is_classification else None,
            random_state=self.seed,
        )

        def compute_validation_loss(trial):
            model = self.create_booster(suggest_params(trial), n_estimators=2_000)
            early_stopping = lightgbm.early_stopping(20, verbose=False)
            model.fit(X_train, y_train, eval_X=X_valid, eval_y=y_valid, callbacks=[early_stopping])
            trial.set_user_attr("rounds", model.best_iteration_)
            (loss,) = model.best_score_["valid_0"].values()
            return loss

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=self.seed))
        study.enqueue_trial(DEFAULTS)
        study.optimize(compute_validation_loss, timeout=self.timeout)
        best = study.best_trial
        self.model = self.create_booster(best.params, best.user_attrs["rounds"]).fit(X, y)
        return self

    def predict(self, X):
        return self.model.predict(X)

    def predict_proba(self, X):
        return self.model.predict_proba(X)
