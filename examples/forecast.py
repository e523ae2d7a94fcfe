"""Forecast the chaotic Mackey-Glass series from its lags, and save forecast.png.

Needs the extra `plot`.
"""

import belrs
import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error

LAGS = np.array([0, 6, 12, 18])
HORIZON = 24


def make_mackey_glass(length, delay=17, steps=10, burn_in=500):
    """dx/dt = 0.2 x(t - delay) / (1 + x(t - delay)^10) - 0.1 x(t), by Euler's method."""
    x = [1.2] * (delay * steps + 1)
    for _ in range((burn_in + length) * steps):
        delayed = x[-1 - delay * steps]
        x.append(x[-1] + (0.2 * delayed / (1 + delayed**10) - 0.1 * x[-1]) / steps)
    return np.array(x[-length * steps :: steps])


series = make_mackey_glass(2_000)
time_indices = np.arange(LAGS.max(), len(series) - HORIZON)
X, y = series[time_indices[:, None] - LAGS], series[time_indices + HORIZON]
# Split by time, so that every training target precedes the first forecast.
train, test = time_indices + HORIZON <= 1_500, time_indices >= 1_500

figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(11, 6), layout="constrained")
times = time_indices[test] + HORIZON
top.plot(times, y[test], color="0.8", linewidth=4, label="the series")
models = {"linear regression": LinearRegression(), "belrs": belrs.GABELRegressor(random_state=0)}
for name, model in models.items():
    forecast = model.fit(X[train], y[train]).predict(X[test])
    print(f"RMSE of {name}: {root_mean_squared_error(y[test], forecast):.4f}")
    top.plot(times, forecast, linewidth=1, label=name)
    bottom.plot(times, forecast - y[test], linewidth=1)

top.set(title=f"Mackey-Glass, forecast {HORIZON} steps ahead from four lags", ylabel="x(t)")
bottom.set(xlabel="t", ylabel="error")
figure.legend(loc="outside lower center", ncols=3, frameon=False)
figure.savefig("forecast.png", dpi=120)
print("Saved forecast.png")
