"""The GA-BEL paper's Tables 6-8 on your own face sets, and the time of a prediction.

    python benches/faces.py DIRECTORY...

Each directory is a copy of CK+ or JAFFE, or has one subdirectory of images for each label.
"""

import tempfile
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
from baselines import LSSVM
from belrs import BELPR, GABEL, faces
from belrs.faces import _batch
from common import (
    add_scaler,
    create_parser,
    create_svc,
    describe_environment,
    format_table,
    measure_median_seconds,
    time_call,
)
from faces_plot import plot_patches
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

CLASSIFIERS = {
    "SVM": lambda seed: create_svc(),
    "LS-SVM": lambda seed: add_scaler(LSSVM()),
    "BELPR": lambda seed: BELPR(random_state=seed),
    "GA-BEL, published": lambda seed: GABEL(evolve="weights", random_state=seed),
    "GA-BEL, default": lambda seed: GABEL(random_state=seed),
}
TEN_FOLD, HELD_OUT, MOVED = "10-fold", "subjects held out", "held out and moved"
BEGIN, END = "<!-- benches/faces.py begins -->", "<!-- benches/faces.py ends -->"


def load_face_set(directory):
    if (directory / "cohn-kanade-images").is_dir():
        return faces.load_ck_plus(directory)
    try:
        return faces.load_jaffe(directory)
    except ValueError:
        return faces.load_folders(directory)


def get_detection_mask(paths):
    has_face = np.ones(len(paths), bool)
    try:
        faces.find_faces(paths)
    except faces.PictureError as error:
        has_face[error.indices] = False
    return has_face


def write_moved_images(paths, directory):
    """Write 640 x 480 JPEGs of the images: 384 pixels high, shifted and rotated up to 8 degrees."""
    rng = np.random.default_rng(0)
    output_paths = [str(directory / f"{index}.jpg") for index in range(len(paths))]
    for path, output_path in zip(paths, output_paths, strict=True):
        image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)
        center = np.array(image.shape[1::-1]) / 2
        transform = cv2.getRotationMatrix2D(center, rng.uniform(-8, 8), 192 / center[1])
        transform[:, 2] += [320, 240] - center + rng.uniform(-1, 1, 2) * [120, 45]
        moved = cv2.warpAffine(image, transform, (640, 480), borderMode=cv2.BORDER_REPLICATE)
        cv2.imwrite(output_path, moved, [cv2.IMWRITE_JPEG_QUALITY, 85])
    return np.array(output_paths)


def generate_folds(paths, labels, subjects, seed):
    shuffle_options = {"shuffle": True, "random_state": seed}
    for split in StratifiedKFold(10, **shuffle_options).split(paths, labels):
        yield TEN_FOLD, *split
    n_folds = min(10, len(set(subjects)))
    for split in StratifiedGroupKFold(n_folds, **shuffle_options).split(paths, labels, subjects):
        yield HELD_OUT, *split


def cache_detections():
    """Detection has no fitted state, so the folds can share its results."""
    return patch.object(_batch, "_locate", cache(_batch._locate))


def cross_validate(paths, labels, subjects, moved, repeats):
    """Each classifier's predictions (protocol: repeats x images) and seconds per image.

    Within a fold all get the same features, fitted to that fold's training images.
    """
    empty_predictions = np.full((repeats, len(paths)), "", labels.dtype)
    protocols = TEN_FOLD, HELD_OUT, MOVED
    predicted = {name: {key: empty_predictions.copy() for key in protocols} for name in CLASSIFIERS}
    seconds = {name: [] for name in CLASSIFIERS}
    has_face = get_detection_mask(moved)  # Images without a detected face count as errors.
    for seed in range(repeats):
        for protocol, train, test in generate_folds(paths, labels, subjects, seed):
            features = faces.PatchFeatures()
            X_train = features.fit_transform(paths[train], labels[train])
            tests = {protocol: (test, features.transform(paths[test]))}
            if protocol == HELD_OUT and len(rows := test[has_face[test]]):
                tests[MOVED] = rows, features.transform(moved[rows])
            for name, create_classifier in CLASSIFIERS.items():
                fit_seconds, model = time_call(
                    partial(create_classifier(seed).fit, X_train, labels[train])
                )
                predict_seconds, _ = time_call(partial(model.predict, tests[protocol][1]))
                seconds[name].append((fit_seconds / len(train), predict_seconds / len(test)))
                for key, (rows, X) in tests.items():
                    predicted[name][key][seed, rows] = model.predict(X)
    return predicted, {name: np.median(times, axis=0) for name, times in seconds.items()}


def format_accuracy_table(labels, predicted):
    def format_accuracy(predictions):
        accuracies = 100 * np.mean(predictions == labels, axis=1)
        std_text = f" ± {accuracies.std(ddof=1):.1f}" if len(accuracies) > 1 else ""
        return f"{accuracies.mean():.1f}{std_text}"

    rows = [
        [name, *map(format_accuracy, by_protocol.values())]
        for name, by_protocol in predicted.items()
    ]
    return format_table(["accuracy, %", TEN_FOLD, HELD_OUT, MOVED], rows)


def format_confusion_table(name, labels, by_protocol):
    classes = np.unique(labels)
    ten_fold, held_out = (
        100
        * confusion_matrix(
            np.resize(labels, predictions.size), predictions.ravel(), normalize="true"
        )
        for predictions in (by_protocol[TEN_FOLD], by_protocol[HELD_OUT])
    )
    rows = [
        [label, *map("{:.0f} / {:.0f}".format, *percentages, strict=True)]
        for label, *percentages in zip(classes, ten_fold, held_out, strict=True)
    ]
    caption = f"{name}: % of each true label's images by predicted label, {TEN_FOLD} / {HELD_OUT}."
    return f"{caption}\n\n{format_table(['', *classes], rows)}"


def detect_with_opencv(paths, cascade):
    """Decode and detect with OpenCV's default cascade, skipping small faces."""
    for path in paths:
        gray = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
        cascade.detectMultiScale(gray, minSize=(min(gray.shape) // 4,) * 2)


def measure_speed(name, paths, model):
    def measure_milliseconds(call, *arguments, **options):
        return (
            1e3
            * measure_median_seconds(partial(call, paths, *arguments, **options), 3)
            / len(paths)
        )

    cascade = cv2.CascadeClassifier(cv2.data.haarcascades + "haarcascade_frontalface_default.xml")
    # n_jobs does not control OpenCV's own threads.
    cv2.setNumThreads(1)
    opencv_ms = measure_milliseconds(detect_with_opencv, cascade)
    detect_ms = measure_milliseconds(faces.find_faces, n_jobs=1)
    predict_ms = measure_milliseconds(model.set_params(n_jobs=1).predict)
    cv2.setNumThreads(-1)
    parallel_ms = measure_milliseconds(model.set_params(n_jobs=None).predict)
    return [
        name,
        opencv_ms,
        detect_ms,
        predict_ms,
        f"{predict_ms / detect_ms:.2f}",
        parallel_ms,
        f"{predict_ms / parallel_ms:.2f}",
    ]


def measure_face_set(name, face_set, temporary_directory, repeats, add_to_report):
    """Report one data set's accuracy. Return its features and its rows of both timing tables."""
    with cache_detections():
        has_face = get_detection_mask(face_set.paths)
        paths, labels, subjects = (column[has_face] for column in face_set)
        moved = write_moved_images(paths, temporary_directory)
        moved_has_face = get_detection_mask(moved)
        add_to_report(
            f"### {name}",
            f"{len(has_face)} images of {len(set(subjects))} subjects. A face is found in "
            f"{has_face.sum()}, and in {moved_has_face.sum()} of their moved copies. "
            f"Shuffles: {repeats}.",
        )
        predicted, seconds = cross_validate(paths, labels, subjects, moved, repeats)
        model = faces.ExpressionClassifier(random_state=0).fit(paths, labels)
    add_to_report(format_accuracy_table(labels, predicted))
    for classifier, by_protocol in predicted.items():
        table = format_confusion_table(classifier, labels, by_protocol)
        add_to_report(table, in_page=classifier == "GA-BEL, default")
    classifier_rows = [[name, classifier, *(1e6 * times)] for classifier, times in seconds.items()]
    speed_rows = [
        measure_speed(name, paths, model),
        measure_speed(f"{name}, moved", moved[moved_has_face], model),
    ]
    return model.features_, classifier_rows, speed_rows


def main():
    parser = create_parser(__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=5, help="shuffles, seeded from 0")
    parser.add_argument("--plot", type=Path, help="plot the selected patches to this file")
    parser.add_argument("--page", type=Path, help="refresh the tables of this Markdown page")
    arguments = parser.parse_args()

    report, features, classifier_rows, speed_rows = [], {}, [], []

    def add_to_report(*paragraphs, in_page=True):
        print(*paragraphs, "", sep="\n\n", end="", flush=True)
        report.extend(paragraphs if in_page else ())

    for directory in arguments.directories:
        name = directory.resolve().name
        with tempfile.TemporaryDirectory() as temporary_directory:
            measured = measure_face_set(
                name,
                load_face_set(directory),
                Path(temporary_directory),
                arguments.repeats,
                add_to_report,
            )
        features[name] = measured[0]
        classifier_rows += measured[1]
        speed_rows += measured[2]

    one_core = ["plain OpenCV", "`find_faces`", "`predict`", "`predict` / `find_faces`"]
    add_to_report(
        "### Time",
        f"Medians on {describe_environment('cv2')}.",
        "Milliseconds per image, from file to label, on one core and then on all. `find_faces` is "
        "decoding and detection alone. Plain OpenCV is decoding and one pass of its default "
        "cascade, for upright faces of at least a quarter of the image.",
        format_table(["images", *one_core, "all cores", "speed-up"], speed_rows),
        "Microseconds per image in the classifier alone.",
        format_table(["images", "classifier", "fit", "predict"], classifier_rows),
    )
    if arguments.plot:
        plot_patches(features).savefig(arguments.plot, dpi=110, bbox_inches="tight")
    if arguments.page:
        before, rest = arguments.page.read_text("utf-8").split(BEGIN)
        tables = "\n\n".join([BEGIN, *report, END])
        arguments.page.write_text(before + tables + rest.split(END)[1], "utf-8")


if __name__ == "__main__":
    main()
