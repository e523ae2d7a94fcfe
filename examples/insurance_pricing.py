"""Price generated motor policies: claim frequency times claim severity, and one Tweedie model.

Needs pandas.
"""

import belrs
import numpy as np
import pandas as pd
from sklearn.metrics import d2_tweedie_score

N_POLICIES, N_TRAINING = 60_000, 40_000
REGION_FACTORS = {"city": 1.5, "suburb": 1.0, "rural": 0.7}

rng = np.random.default_rng(0)
policies = pd.DataFrame(
    {
        "driver_age": rng.integers(18, 85, N_POLICIES),
        "engine_kw": rng.lognormal(4.4, 0.35, N_POLICIES).round(),
        "region": rng.choice(list(REGION_FACTORS), N_POLICIES),
    }
)
years_insured = rng.uniform(0.05, 1, N_POLICIES)
true_frequency = 0.12 * (1 + 3 * np.exp((18 - policies["driver_age"]) / 6))
true_frequency *= policies["region"].map(REGION_FACTORS)
true_severity = 2_000 * (policies["engine_kw"] / 80) ** 0.8
n_claims = rng.poisson(true_frequency * years_insured)
cost = rng.gamma(2 * n_claims, true_severity / 2)

# The offset makes a prediction proportional to the exposure.
offset = np.log(years_insured)
train, test = np.split(np.arange(N_POLICIES), [N_TRAINING])
X_train, X_test = policies.iloc[train], policies.iloc[test]
frequency = belrs.GABELRegressor(loss="poisson", random_state=0)
frequency.fit(X_train, n_claims[train], offset=offset[train])

# The mean cost of a policy's claims has the weight of their number.
claimed = train[n_claims[train] > 0]
severity = belrs.GABELRegressor(loss="gamma", monotonic_cst={"engine_kw": 1}, random_state=0)
severity.fit(policies.iloc[claimed], cost[claimed] / n_claims[claimed], n_claims[claimed])

tweedie = belrs.GABELRegressor(loss="tweedie", random_state=0)
tweedie.fit(X_train, cost[train], offset=offset[train])

premiums = {
    "frequency x severity": frequency.predict(X_test, offset=offset[test])
    * severity.predict(X_test),
    "Tweedie": tweedie.predict(X_test, offset=offset[test]),
    "true expected cost": (true_frequency * true_severity * years_insured).iloc[test],
}
for name, premium in premiums.items():
    explained = d2_tweedie_score(cost[test], premium, power=1.5)
    ratio = premium.sum() / cost[test].sum()
    print(f"{name}: {explained:.1%} of deviance explained, premiums are {ratio:.1%} of claims")

# On the log scale contributions add, so their exponentials are rating factors.
applicant = {"driver_age": 20, "engine_kw": 140, "region": "city"}
explanation = tweedie.explain([applicant])
print(f"\nPremium for one year: {tweedie.predict([applicant], offset=0)[0]:.0f}")
print(f"  base: {np.exp(explanation.base_values[0]):.0f}")
for (name, value), factor in zip(applicant.items(), np.exp(explanation.values[0]), strict=True):
    print(f"  {name} = {value}: x {factor:.2f}")
low, high = severity.predict_interval([applicant])[0]
print(f"90% interval for this driver's mean cost per claim: {low:.0f} to {high:.0f}")
