"""Score generated loan applications, with a risk that is monotonic in three columns.

Needs pandas.
"""

import belrs
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

N_LOANS = 20_000
#: The probability of the second class never falls with a column of 1, or rises with one of -1.
CONSTRAINTS = {"debt": 1, "late_payments": 1, "income": -1}

rng = np.random.default_rng(0)
loans = pd.DataFrame(
    {
        "income": rng.lognormal(10.7, 0.5, N_LOANS),
        "debt": rng.lognormal(9.5, 0.8, N_LOANS),
        "late_payments": rng.poisson(0.4, N_LOANS),
        "years_employed": rng.exponential(6, N_LOANS),
        "purpose": rng.choice(["car", "home", "business"], N_LOANS),
    }
)
log_odds = 3 * np.minimum(loans["debt"] / loans["income"], 1) + np.sqrt(loans["late_payments"]) - 4
log_odds += (loans["years_employed"] < 2) * np.where(loans["purpose"] == "business", 1.5, 0.4)
has_defaulted = rng.random(N_LOANS) < expit(log_odds)
X_train, X_test, y_train, y_test = train_test_split(loans, has_defaulted, random_state=0)


def compute_violation_rate(model):
    """The fraction of applicants whose risk moves the wrong way when one column increases."""
    risk, is_violated = model.predict_proba(X_test)[:, 1], np.zeros(len(X_test), bool)
    for column, direction in CONSTRAINTS.items():
        increased = X_test.assign(**{column: 1.1 * X_test[column] + 1})
        is_violated |= direction * (model.predict_proba(increased)[:, 1] - risk) < 0
    return is_violated.mean()


for name, constraints in {"unconstrained": None, "constrained": CONSTRAINTS}.items():
    model = belrs.GABEL(monotonic_cst=constraints, random_state=0).fit(X_train, y_train)
    loss = log_loss(y_test, model.predict_proba(X_test))
    print(f"{name}: log loss {loss:.4f}, violations for {compute_violation_rate(model):.1%}")

# An applicant whose set has both outcomes goes to manual review.
sets = model.predict_set(X_test, confidence_level=0.95)
coverage = sets[np.arange(len(sets)), y_test.to_numpy(int)].mean()
print(f"\n95% sets hold {coverage:.1%} of outcomes; {sets.all(axis=1).mean():.1%} need review")

riskiest = X_test.iloc[[model.decision_function(X_test).argmax()]]
explanation = model.explain(riskiest)
print("Main reasons for declining the riskiest applicant, in log-odds:")
for index in explanation.values[0].argsort()[:-3:-1]:
    print(f"  {explanation.feature_names[index]}: {explanation.values[0, index]:+.2f}")
