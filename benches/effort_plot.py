"""Plot log loss against time for each effort, from the results of accuracy.py on the real tables.

    python benches/effort_plot.py results.csv effort.png --recorded losses.csv

It uses the tables on which every effort and every tuned LightGBM has run, and names them.
"""

from pathlib import Path

import common
import matplotlib.pyplot as plt
import model_factory
import pandas as pd
from accuracy import read_recorded
from accuracy_report import divide_by_model, geometric_mean
from results import ResultStore, pivot_metric

CURVES = {"belrs": "belrs, by effort", "optuna": "LightGBM tuned by Optuna"}
PEERS = {"lightgbm": "LightGBM", "xgboost": "XGBoost", "catboost": "CatBoost"}


def get_efforts(models, family):
    """The `effort` of each model of `family` that sets no other option, in ascending order."""
    parsed = {name: model_factory.parse_name(name) for name in models}
    efforts = {
        name: float(options.get("effort", 1))
        for name, (model_family, options) in parsed.items()
        if model_family == family and set(options) <= {"effort"}
    }
    return pd.Series(efforts, dtype=float).sort_values()


def plot_curves(points, curves, n_tables, path):
    figure, ax = plt.subplots(figsize=(7.5, 4.5), layout="constrained")

    def annotate_point(text, name, color, y_offset):
        point, offset = points.loc[name, ["seconds", "loss"]], "offset points"
        ax.annotate(text, point, (0, y_offset), textcoords=offset, ha="center", color=color)

    for index, (family, curve) in enumerate(curves.items()):
        curve_points = points.loc[curve.index]
        ax.plot(
            curve_points["seconds"],
            curve_points["loss"],
            "o-",
            color=f"C{index}",
            label=CURVES[family],
        )
    for name, effort in curves["belrs"].items():
        annotate_point(f"{effort:g}", name, "C0", -15)
    for name, title in PEERS.items():
        if name in points.dropna().index:
            ax.plot(*points.loc[name, ["seconds", "loss"]], "s", color="0.35")
            annotate_point(title, name, "0.25", 7)
    ax.axhline(1, color="0.5", linestyle="--", linewidth=1, label="CatBoost's loss, at defaults")
    ax.set(xscale="log", xlabel="fit plus predict (s)", ylabel="log loss / CatBoost's")
    ax.set_title(f"Geometric means over {n_tables} real tables; lower is better")
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter("")
    ax.margins(0.1)
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    figure.savefig(path, dpi=150)


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--recorded", nargs="+", type=Path, default=[], help="CatBoost's losses")
    args = parser.parse_args()

    rows = pd.concat([ResultStore(args.csv).get_suite("real"), read_recorded(args.recorded)])
    rows = rows.drop_duplicates(["table", "model"])
    loss, seconds = pivot_metric(rows, "loss"), pivot_metric(rows, "seconds")
    if not {"belrs", "catboost"} <= set(loss):
        raise SystemExit(f"the plot needs the losses of belrs and catboost, but has {list(loss)}")
    curves = {family: curve for family in CURVES if len(curve := get_efforts(loss, family))}
    models = [name for curve in curves.values() for name in curve.index]
    tables = loss[[*models, "catboost"]].dropna().index
    # A peer that lacks any of the tables is omitted, since its mean would not be comparable.
    points = pd.DataFrame(
        {
            "seconds": geometric_mean(seconds.loc[tables].dropna(axis=1)),
            "loss": geometric_mean(divide_by_model(loss, "catboost").loc[tables].dropna(axis=1)),
        }
    ).reindex([*models, *PEERS])
    title = f"Log loss / CatBoost's, on {', '.join(tables)}"
    common.print_frame(title, "model", points, "{:.3f}".format)
    plot_curves(points, curves, len(tables), args.output)


if __name__ == "__main__":
    main()
