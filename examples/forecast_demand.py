"""Forecast the hourly demand of three shops from a raw frame: no feature code, and no folds.

Needs pandas.
"""

import belrs
import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.metrics import root_mean_squared_error

rng = np.random.default_rng(0)
hours = pd.date_range("2025-01-06", periods=20 * 7 * 24, freq="h", tz="Europe/Paris")
daily_cycle = np.exp(-(((hours.hour - 13) / 4) ** 2)) * np.where(hours.day_of_week < 5, 1, 1.6)
shops = []
for shop, size in {"center": 60, "station": 40, "suburb": 25}.items():
    discount = rng.choice([0, 0.1, 0.2], len(hours))
    # Slow noise, such as the weather, which makes random folds optimistic.
    noise = lfilter([1], [1, -0.95], rng.normal(size=len(hours)))
    demand = 20 + size * daily_cycle * (1 + discount) + np.linspace(0, 20, len(hours)) + noise
    shops.append(
        pd.DataFrame({"time": hours, "shop": shop, "discount": discount, "demand": demand})
    )
table = pd.concat(shops)
past, future = table[table.time < "2025-05-05"], table[table.time >= "2025-05-05"]

model = belrs.GABELRegressor(random_state=0).fit(past.drop(columns="demand"), past.demand)
forecast = model.predict(future.drop(columns="demand"))

print(f"Validated by {model.cv_.plan}, from the column {model.cv_.column!r}")
print(f"RMSE on random folds: {model.cv_.losses['random']:.2f}")
print(f"RMSE out of fold (oob_loss_): {model.oob_loss_:.2f}")
print(f"RMSE of the next three weeks: {root_mean_squared_error(future.demand, forecast):.2f}")
print(
    f"RMSE of the training mean: {np.sqrt(np.mean((future.demand - past.demand.mean()) ** 2)):.2f}"
)
