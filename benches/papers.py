"""The GA-BEL paper's Tables 2-4 and the BELC paper's Tables 3-6, published results beside ours.

    python benches/papers.py --svmguide1 DIRECTORY [--write]
    python benches/papers.py --quick

DIRECTORY holds LIBSVM's files `svmguide1` and `svmguide1.t`, or their rows in `svmguide1.csv` or
`svmguide1.csv.gz` with the label last. `--write` replaces the tables in docs/papers.md.
"""

import re
import sys
import warnings
from pathlib import Path

import belrs
import common
import numpy as np
import published_results
from baselines import LSSVM
from published_ga import HEART_SETTINGS
from sklearn.datasets import load_svmlight_files
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

PAGE = Path(__file__).parents[1] / "docs" / "papers.md"
METRICS = ["precision", "recall", "accuracy", "seconds"]
TITLES = ["precision", "recall", "accuracy", "time, ms"]
PUBLISHED, LINEAR, DEFAULT = '`GABEL(evolve="weights")`', "`GABEL(n_units=0)`", "`GABEL()`"
SWARM = '`GABEL(evolve="swarm")`'
NO_SVMGUIDE1 = "svmguide1 was not run: pass its directory with `--svmguide1`."


def read_svmguide1(directory):
    parts = [directory / "svmguide1", directory / "svmguide1.t"]
    if all(part.is_file() for part in parts):
        X, y, X_test, y_test = load_svmlight_files(parts)
        return np.vstack([X.toarray(), X_test.toarray()]), np.r_[y, y_test].astype(int)
    for file in directory.glob("svmguide1.csv*"):
        return common.read_matrix(file)
    raise SystemExit(f"{directory} holds neither svmguide1 and svmguide1.t, nor svmguide1.csv")


def read_set(name):
    return common.read_matrix(common.DATA / f"{name}.csv.gz")


def create_ga_bel_models(name):
    settings = HEART_SETTINGS if name == "heart" else {}
    return {
        "SVM": common.create_svc(),
        "LS-SVM": common.add_scaler(LSSVM()),
        "BEL": belrs.BELPR(),
        PUBLISHED: belrs.GABEL(evolve="weights", **settings),
        SWARM: belrs.GABEL(evolve="swarm", **settings),
        LINEAR: belrs.GABEL(n_units=0),
        DEFAULT: belrs.GABEL(),
    }


def create_belc_models():
    return {
        "BELC": belrs.BELC(),
        "BELPR": belrs.BELPR(),
        "MLP": common.add_scaler(
            MLPClassifier(solver="sgd", learning_rate_init=0.05, max_iter=1000)
        ),
        "KNN": common.add_scaler(KNeighborsClassifier()),
        "naive Bayes": GaussianNB(),
        PUBLISHED: belrs.GABEL(evolve="weights"),
        SWARM: belrs.GABEL(evolve="swarm"),
        DEFAULT: belrs.GABEL(),
    }


def run_trials(name, models, data, n_trials):
    print(name, file=sys.stderr)
    return belrs.compare(models, *data, n_trials, random_state=0, verbose=sys.stderr.isatty())


def format_metrics(metrics):
    *scores, seconds = metrics
    return [*(f"{score:.1f}" for score in scores), common.format_number(1e3 * seconds)]


def format_trials(trials):
    scores = [100 * getattr(trials, metric).mean() for metric in METRICS[:-1]]
    return format_metrics([*scores, np.median(trials.seconds)])


def pair_cells(published, ours):
    """Cells of "published / ours", with a dash where the paper has no such row."""
    return [f"{a} / {b}" for a, b in zip(published or "-" * len(ours), ours, strict=True)]


def format_bel_comparison(name, result):
    """Table 2 or 3."""
    bel, ga_bel = map(format_metrics, published_results.GA_BEL[name][2:])

    def format_p_values(model):
        return [f"{result.p_value(metric, 'BEL', model):.2g}" for metric in METRICS]

    rows = [
        ["BEL", *pair_cells(bel, format_trials(result["BEL"]))],
        [f"GA-BEL: {PUBLISHED}", *pair_cells(ga_bel, format_trials(result[PUBLISHED]))],
        [
            "p-value against BEL",
            *pair_cells(published_results.P_VALUES[name], format_p_values(PUBLISHED)),
        ],
    ]
    for model in (SWARM, DEFAULT):
        rows.append([model, *pair_cells(None, format_trials(result[model]))])
        rows.append(["p-value against BEL", *pair_cells(None, format_p_values(model))])
    return common.format_table(["method", *TITLES], rows)


def format_all_methods(results):
    """Table 4."""
    rows = []
    for name, result in results.items():
        published = dict(
            zip(result, map(format_metrics, published_results.GA_BEL[name]), strict=False)
        )
        for index, (method, trials) in enumerate(result.items()):
            title = f"GA-BEL: {method}" if method == PUBLISHED else method
            cells = pair_cells(published.get(method), format_trials(trials))
            rows.append(["" if index else name, title, *cells])
    table = common.format_table(["set", "method", *TITLES], rows)
    return table if "svmguide1" in results else f"{table}\n\n{NO_SVMGUIDE1}"


def format_belc_table(name, result):
    published = dict(zip(published_results.BELC_METHODS, published_results.BELC[name], strict=True))
    rows = []
    for method, trials in result.items():
        ours = [f"{100 * trials.accuracy.max():.0f}", f"{100 * trials.accuracy.mean():.0f}"]
        rows.append([method, *pair_cells(published.get(method), ours)])
    return common.format_table(["method", "best accuracy", "mean accuracy"], rows)


def tables(svmguide1, quick):
    sets = {
        name: svmguide1 if name == "svmguide1" else read_set(name)
        for name in published_results.GA_BEL
    }
    results = {
        name: run_trials(name, create_ga_bel_models(name), data, 2 if quick else 50)
        for name, data in sets.items()
        if data and not (quick and len(data[1]) > 1_000)
    }
    tables_by_title = {
        "conditions": f"Measured on {common.describe_environment()}.",
        "GA-BEL, Table 2": format_bel_comparison("breast_cancer", results["breast_cancer"]),
        "GA-BEL, Table 3": format_bel_comparison("heart", results["heart"]),
        "GA-BEL, Table 4": format_all_methods(results),
    }
    for number, name in enumerate(published_results.BELC, start=3):
        result = run_trials(name, create_belc_models(), read_set(name), 2 if quick else 10)
        tables_by_title[f"BELC, Table {number}: {name}"] = format_belc_table(name, result)
    return tables_by_title


def rewrite(page, tables_by_title):
    """Put each table between `<!-- its title -->` and the next `<!-- end -->`."""
    for title, table in tables_by_title.items():
        match = re.search(rf"<!-- {re.escape(title)} -->\n(.*?)<!-- end -->", page, re.DOTALL)
        if not match:
            raise SystemExit(f"{PAGE} has no marker for {title}")
        page = f"{page[: match.start(1)]}\n{table}\n\n{page[match.end(1) :]}"
    return page


def main():
    parser = common.create_parser(__doc__)
    parser.add_argument("--svmguide1", type=Path, metavar="DIRECTORY")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--quick", action="store_true", help="two trials of the small sets")
    mode.add_argument("--write", action="store_true", help="replace the tables in the docs")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # The tables show which runs converge.
    if not args.svmguide1:
        print(NO_SVMGUIDE1, file=sys.stderr)

    tables_by_title = tables(args.svmguide1 and read_svmguide1(args.svmguide1), args.quick)
    print("Each cell is the published value / ours.")
    for title, table in tables_by_title.items():
        print(f"\n### {title}\n\n{table}")
    if args.write:
        PAGE.write_text(
            rewrite(PAGE.read_text(encoding="utf-8"), tables_by_title), encoding="utf-8"
        )


if __name__ == "__main__":
    main()
