"""The difference between ONNX Runtime's results and belrs's, and their speed, on raw CSV tables.

    python benches/onnx_agreement.py [DIRECTORY ... --sets NAME ...]

Each model scores its held-out rows, and a perturbed copy in which 10% of the values are missing,
10% of the text is unseen and 10% of the numbers are out of range. A last column named `target`
is fitted by GABELRegressor, whose difference is in standard deviations of the target.
Times are CPU times on one thread.
"""

import time

import belrs
import common
import numpy as np
import onnxruntime
import pandas as pd
from sklearn.model_selection import train_test_split


def perturb_frame(frame):
    rng, frame = np.random.default_rng(0), frame.copy()
    for name, column in frame.items():
        is_perturbed, is_missing = rng.random((2, len(frame))) < 0.1
        if pd.api.types.is_numeric_dtype(column):
            column = column.astype(float).mask(is_perturbed, column * -7.0)
        elif not pd.api.types.is_datetime64_any_dtype(column):
            column = column.mask(is_perturbed, "never seen")
        frame[name] = column.mask(is_missing)
    return frame


def parse_dates(frame):
    """Parse ISO 8601 text, which belrs parses itself but the graph requires as seconds."""
    for name, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        if column.dropna().astype(str).str.match(r"\d{4}-\d\d-\d\d").all():
            frame[name] = pd.to_datetime(column)
    return frame


def measure_cpu_seconds(call, repeats=1):
    start = time.process_time()
    for _ in range(repeats):
        result = call()
    return (time.process_time() - start) / repeats, result


def measure_table(file):
    table = parse_dates(pd.read_csv(file, keep_default_na=False, na_values=[""]))
    train, test = train_test_split(table, test_size=0.3, random_state=0)
    X, y, test = train.iloc[:, :-1], train.iloc[:, -1], test.iloc[:, :-1]
    is_regression = y.name == "target"
    model = (belrs.GABELRegressor if is_regression else belrs.GABEL)(random_state=0, n_jobs=1)
    model.fit(X, y)
    predict, scale = (model.predict, y.std()) if is_regression else (model.predict_proba, 1)

    export_seconds, proto = measure_cpu_seconds(model.to_onnx)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(proto.SerializeToString(), options)
    differences = [
        np.abs(session.run(None, model.make_onnx_inputs(rows))[-1] - predict(rows)).max() / scale
        for rows in (test, perturb_frame(test))
    ]
    batch, row = model.make_onnx_inputs(test), model.make_onnx_inputs(test[:1])
    return differences, [
        proto.ByteSize() / 1e6,
        1e3 * export_seconds,
        1e6 * measure_cpu_seconds(lambda: predict(test))[0] / len(test),
        1e6 * measure_cpu_seconds(lambda: session.run(None, batch))[0] / len(test),
        1e6 * measure_cpu_seconds(lambda: session.run(None, row), 100)[0],
    ]


def main():
    parser = common.create_parser(__doc__)
    common.add_data_arguments(parser)
    arguments = parser.parse_args()
    print(common.describe_environment("onnx", "onnxruntime"))
    sets = common.find_sets(arguments.paths, arguments.sets)
    results = {name: measure_table(file) for name, file in sets.items()}

    differences = {name: result[0] for name, result in results.items()}
    differences["largest"] = np.max(list(differences.values()), axis=0)
    common.print_table(
        "Largest difference",
        ["set", "held-out rows", "perturbed rows"],
        [[name, *(f"{difference:.1e}" for difference in row)] for name, row in differences.items()],
    )
    costs = [[name, *result[1]] for name, result in results.items()]
    common.print_table(
        "Costs",
        ["set", "MB", "export, ms", "belrs, us/row", "ONNX, us/row", "ONNX, us for one row"],
        [*costs, common.make_geometric_mean_row(costs)],
    )


if __name__ == "__main__":
    main()
