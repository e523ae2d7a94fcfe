"""Log loss on new subjects, when the training rows are five noisy visits of each subject.

    python benches/grouped_rows.py

A subject has 10 columns, of which three determine the logit. Each new subject has one clean row.
"""

import belrs
import common
import numpy as np
import pandas as pd
import results
from sklearn.linear_model import LogisticRegression
from suites import log_loss

CLEAN = "one clean row"
# Each scenario: whether the training rows are visits, and whether `fit` gets `groups`.
SCENARIOS = {
    CLEAN: (False, False),
    "visits, groups": (True, True),
    "visits, no groups": (True, False),
    "visits, logistic regression": (True, False),
}


def make_subjects(n_subjects, rng):
    X = rng.normal(size=(n_subjects, 10))
    return X, (rng.logistic(size=n_subjects) < 1.15 * X[:, :3].sum(axis=1)).astype(int)


def measure_scenario(scenario, n_subjects, noise, seed):
    rng = np.random.default_rng([seed, n_subjects])
    (X, y), (X_new, y_new) = make_subjects(n_subjects, rng), make_subjects(20_000, rng)
    has_visits, has_groups = SCENARIOS[scenario]
    subject = rng.permutation(np.repeat(np.arange(n_subjects), 5))
    if has_visits:
        X, y = X[subject] + rng.normal(0, noise, (len(subject), 10)), y[subject]
    model = LogisticRegression() if "logistic" in scenario else belrs.GABEL(random_state=seed)
    seconds, _ = common.time_call(
        lambda: model.fit(X, y, **{"groups": subject} if has_groups else {})
    )
    loss = log_loss(y_new, model.predict_proba(X_new))
    return {"loss": loss, "oob_loss": getattr(model, "oob_loss_", np.nan), "seconds": seconds}


def main():
    parser = common.create_parser(__doc__)
    results.add_arguments(parser, list(SCENARIOS), choices=SCENARIOS)
    parser.add_argument("--subjects", type=int, nargs="+", default=[200, 1_000])
    parser.add_argument("--noise", type=float, nargs="+", default=[0.1, 0.3])
    parser.add_argument("--seeds", type=int, default=5)
    args = parser.parse_args()
    store = results.ResultStore(args.csv, args.resume)
    for n_subjects in args.subjects:
        for noise in args.noise:
            table = f"{n_subjects:,} subjects, noise {noise}"
            for scenario in args.models:
                if store.is_pending("visits", table, scenario):
                    runs = [
                        measure_scenario(scenario, n_subjects, noise, seed)
                        for seed in range(args.seeds)
                    ]
                    store.add("visits", table, scenario, **pd.DataFrame(runs).mean())
    loss = results.pivot_metric(store.get_suite("visits"), "loss")
    tables = {"Log loss on new subjects": loss}
    if CLEAN in loss:
        tables["Log loss / that of one clean row"] = loss.div(loss[CLEAN], axis=0)
    tables["`oob_loss_` / log loss"] = (
        results.pivot_metric(store.get_suite("visits"), "oob_loss") / loss
    )
    for title, table in tables.items():
        common.print_frame(title, "table", table, "{:.3f}".format)


if __name__ == "__main__":
    main()
