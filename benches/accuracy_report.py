"""The tables and the plot of accuracy.py."""

import common
import numpy as np
import pandas as pd
from results import pivot_metric

# Losses are relative to the first of these models that has results.
REFERENCES = ("catboost", "belrs_0.1", "lightgbm")


def geometric_mean(table):
    return np.exp(np.log(table).mean())


def divide_by_model(table, model):
    """Divide each model's values by those of `model`, on the tables that both have."""
    return table.div(table[model], axis=0) if model in table else table.iloc[:, :0]


def summarize_loss(rows):
    loss = pivot_metric(rows, "loss")
    summary = {"tables": rows.groupby("model", sort=False).size().astype(str)}
    for metric, title in {"accuracy": "mean accuracy", "auc": "mean AUC"}.items():
        summary[title] = pivot_metric(rows, metric).mean().map("{:.2f}".format)
    if "accuracy" in rows and rows["accuracy"].notna().any():
        summary["mean log loss"] = loss.mean().map("{:.4f}".format)
    if reference := next((name for name in REFERENCES if name in loss), None):
        ratios = divide_by_model(loss, reference)
        summary[f"loss / {reference}'s"] = geometric_mean(ratios)
        summary |= {"median": ratios.median(), "worst": ratios.max()}
    ratios = divide_by_model(loss, "belrs")
    summary |= {"loss / belrs's": geometric_mean(ratios), "worst / belrs's": ratios.max()}
    return pd.DataFrame(summary, index=rows["model"].unique())


def summarize_time(rows):
    seconds = pivot_metric(rows, "seconds")
    ratios = divide_by_model(seconds, "belrs").dropna(axis=1, how="all")
    summary = {
        "ms": 1e3 * geometric_mean(seconds),
        "time / belrs's": geometric_mean(ratios),
        "min": ratios.min(),
        "min on": ratios.idxmin() if ratios.size else np.nan,
        "max": ratios.max(),
    }
    return pd.DataFrame(summary, index=seconds.columns)


def summarize_oob_loss(rows):
    ratios = (pivot_metric(rows, "oob_loss") / pivot_metric(rows, "loss")).dropna(axis=1, how="all")
    summary = {"geometric mean": geometric_mean(ratios), "median": ratios.median()}
    summary |= {"median distance from 1": (ratios - 1).abs().median()}
    return pd.DataFrame(summary | {"min": ratios.min(), "max": ratios.max()})


def print_report(suite, rows, is_brief):
    print(f"\n## {suite.capitalize()} tables")
    for model, model_rows in rows.groupby("model", sort=False):
        if recorded := list(model_rows.loc[model_rows["is_recorded"], "table"]):
            table_names = "every table" if len(recorded) == len(model_rows) else ", ".join(recorded)
            print(f"\nNot run here: the results of {model} on {table_names} are recorded.")
    if not is_brief:
        loss = "RMSE" if suite == "regression" else "Log loss"
        common.print_frame(loss, "table", pivot_metric(rows, "loss"), "{:.5g}".format)
        score = ("Accuracy", "accuracy") if suite == "textbook" else ("AUC", "auc")
        common.print_frame(score[0], "table", pivot_metric(rows, score[1]), "{:.2f}".format)
        common.print_frame("Fit plus predict, ms", "table", 1e3 * pivot_metric(rows, "seconds"))
    subsets = {} if rows["is_holdout"].all() else {"All tables": rows}
    if rows["is_holdout"].any():
        subsets["Holdout tables"] = rows[rows["is_holdout"]]
    format_ratio = "{:.3f}".format
    for title, subset in subsets.items():
        common.print_frame(
            f"{title}: loss, geometric means", "model", summarize_loss(subset), format_ratio
        )
        common.print_frame(f"{title}: time, geometric means", "model", summarize_time(subset))
        common.print_frame(
            f"{title}: `oob_loss_` / test loss", "model", summarize_oob_loss(subset), format_ratio
        )


def plot_accuracy(rows, path):
    from belrs.plot import labelled_points

    default_rows = rows[~rows["model"].str.contains(":")]
    seconds = pivot_metric(default_rows, "seconds").dropna(axis=1)
    is_recorded = default_rows.groupby("model")["is_recorded"].all()
    ax = labelled_points(
        [f"{name} (recorded)" if is_recorded[name] else name for name in seconds],
        seconds=geometric_mean(seconds),
        accuracy=pivot_metric(default_rows, "accuracy")[seconds.columns].mean() / 100,
    )
    ax.set_title(f"{len(seconds)} data sets: mean accuracy, geometric mean of time")
    ax.figure.savefig(path, dpi=150)
