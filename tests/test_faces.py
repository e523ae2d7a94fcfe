"""Images to expressions, on drawn faces."""

import io
import pickle
import threading

import belrs
import cv2
import numpy as np
import pandas as pd
import pytest
from belrs.faces import ExpressionClassifier, PatchFeatures, PictureError, find_faces
from drawn_faces import EXPRESSIONS, draw_face, drawn_set
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_sample_images
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

IMAGES, LABELS = drawn_set()
UNSEEN_SUBJECT = 20


def draw_unseen_faces(**placement):
    return [draw_face(name, UNSEEN_SUBJECT, **placement) for name in EXPRESSIONS]


def assert_recognizes(model, images):
    assert tuple(model.predict(images)) == EXPRESSIONS


@pytest.fixture(scope="module")
def model():
    return ExpressionClassifier(random_state=0).fit(IMAGES, LABELS)


def test_unseen_subjects_are_classified(model):
    images, labels = drawn_set(range(20, 24))
    probabilities = model.predict_proba(images)
    assert model.predict(images).tolist() == labels
    assert model.classes_[probabilities.argmax(axis=1)].tolist() == labels
    assert model.classes_[model.decision_function(images).argmax(axis=1)].tolist() == labels
    assert_allclose(probabilities.sum(axis=1), 1)


@pytest.mark.parametrize(
    "placement",
    [
        {"tilt": 8},
        {"tilt": -30},
        {"shape": (480, 640), "center": (520, 130), "tilt": -8},
        {"shape": (60, 60), "side": 44},
        {"shape": (1200, 900), "side": 600},
        {"shape": (96, 96)},
    ],
    ids=["tilted", "very tilted", "off center", "small", "large", "cropped"],
)
def test_face_is_found_at_any_position(model, placement):
    images = draw_unseen_faces(**placement)
    height, width = images[0].shape
    side = placement.get("side", 96)
    for face in find_faces(images):
        center = placement.get("center", (width / 2, height / 2))
        assert (face.x, face.y) == pytest.approx(center, abs=0.1 * side)
        # The box is approximate; alignment refines its size.
        assert face.side == pytest.approx(side, rel=0.25)
        assert face.tilt == pytest.approx(placement.get("tilt", 0), abs=2)
    assert_recognizes(model, images)


@pytest.mark.parametrize("smaller", [50, 78])
def test_largest_face_is_selected(model, smaller):
    other = draw_face("sad", 21, side=smaller)
    assert_recognizes(model, [np.hstack([other, face]) for face in draw_unseen_faces()])
    assert_recognizes(model, [np.vstack([face, other]) for face in draw_unseen_faces()])


def test_detect_false_accepts_cropped_faces():
    crops = [image[32:128, 32:128] for image in IMAGES]
    model = ExpressionClassifier(detect=False, random_state=0).fit(crops, LABELS)
    assert_recognizes(model, draw_unseen_faces(shape=(48, 48), side=48))
    with pytest.raises(PictureError, match="no face"):
        model.predict([np.zeros((96, 96))])


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *(("jpg", mode) for mode in ("L", "RGB", "CMYK")),
        *(("png", mode) for mode in ("L", "P", "RGBA", "I;16")),
        *(("tiff", mode) for mode in ("L", "RGB", "I;16", "F")),
    ],
)
def test_file_formats_are_decoded(model, tmp_path, suffix, mode):
    paths = [tmp_path / f"{name} é 顔.{suffix}" for name in EXPRESSIONS]
    for path, image in zip(paths, draw_unseen_faces(), strict=True):
        Image.fromarray(image).convert(mode).save(path)
    assert_recognizes(model, paths)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tiff"])
@pytest.mark.parametrize(("orientation", "quarter_turns"), [(6, 1), (3, 2), (8, 3)])
def test_exif_rotation_is_applied(model, tmp_path, suffix, orientation, quarter_turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    paths = [tmp_path / f"{name}.{suffix}" for name in EXPRESSIONS]
    for path, image in zip(paths, draw_unseen_faces(shape=(200, 150)), strict=True):
        Image.fromarray(np.rot90(image, quarter_turns)).save(path, exif=exif)
    assert_recognizes(model, paths)
    assert_recognizes(model, [Image.open(io.BytesIO(path.read_bytes())) for path in paths])


@pytest.mark.parametrize(
    "convert",
    [
        lambda gray: gray / 255,
        lambda gray: gray // 6,
        lambda gray: gray.astype(np.uint16) * 16,
        lambda gray: gray.astype(np.int64),
        lambda gray: gray[:, :, None],
        lambda gray: gray[:, ::-1],
        lambda gray: np.dstack([gray, gray * 0.8, gray * 0.6]),
        lambda gray: np.asfortranarray(np.dstack([gray] * 3)),
        lambda gray: np.dstack([gray] * 3 + [np.full_like(gray, 255)]),
        Image.fromarray,
    ],
)
def test_array_layouts_and_dtypes_are_accepted(model, convert):
    assert_recognizes(model, [convert(image) for image in draw_unseen_faces()])


@pytest.mark.parametrize("mode", ["P", "PA", "CMYK", "YCbCr", "HSV", "LAB", "RGBX", "RGBA", "LA"])
def test_pil_image_matches_its_rgb_array(model, mode):
    tinted = [np.dstack([gray, gray // 2, 64 + gray // 4]) for gray in draw_unseen_faces()]
    images = [Image.fromarray(colors).convert(mode) for colors in tinted]
    rgb_arrays = [np.asarray(image.convert("RGB")) for image in images]
    assert_array_equal(model.predict_proba(images), model.predict_proba(rgb_arrays))


@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.float32])
def test_high_bit_depth_pil_image_is_not_clipped(model, dtype):
    assert_recognizes(
        model, [Image.fromarray(gray.astype(dtype) * 200) for gray in draw_unseen_faces()]
    )


def test_lazily_loaded_pil_image_is_decoded(model, tmp_path):
    path = tmp_path / "face.png"
    Image.fromarray(draw_face("sad", shape=(900, 900), side=500)).save(path)
    with Image.open(path) as image:
        assert find_faces([image] * 4, n_jobs=4) == find_faces([path]) * 4
        with pytest.raises(ValueError, match=r"pass \[image\]"):
            model.predict(image)
    path.write_bytes(path.read_bytes()[:5000])
    with Image.open(path) as image, pytest.raises(PictureError, match="0: cannot be decoded"):
        model.predict([image])


def test_image_containers_give_same_probabilities(model, tmp_path):
    images, paths = draw_unseen_faces(), [str(tmp_path / f"{name}.png") for name in EXPRESSIONS]
    for path, image in zip(paths, images, strict=True):
        cv2.imwrite(path, image)
    expected = model.predict_proba(images)
    series, mixed = pd.Series(paths, index=[9, 4, 7]), [paths[0], *images[1:]]
    for X in np.array(paths), np.array(images), series, series.to_frame(), iter(paths), mixed:
        assert_array_equal(model.predict_proba(X), expected)


@pytest.mark.parametrize("X", ["face.png", IMAGES[0], np.dstack([IMAGES[0]] * 3), []])
def test_predict_rejects_single_image_and_empty_list(model, X):
    with pytest.raises(ValueError, match=r"list of images|at least one image"):
        model.predict(X)


@pytest.mark.parametrize("content", [None, b"", b"not a picture", b"\x89PNG\r\n\x1a\n"])
def test_error_names_unreadable_file(model, tmp_path, content):
    path = tmp_path / "broken.png"
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(PictureError, match=r"image 1 \(.*broken\.png\): cannot be"):
        model.predict([IMAGES[0], path])


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tiff"])
def test_error_names_truncated_file(model, tmp_path, suffix):
    content = cv2.imencode(suffix, IMAGES[0])[1].tobytes()
    path = tmp_path / f"short{suffix}"
    path.write_bytes(content[: len(content) * 3 // 4])
    with pytest.raises(PictureError, match=r"short.*cannot be decoded"):
        model.predict([path])


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (np.zeros((200, 200), np.uint8), "no face"),
        (np.random.default_rng(0).random((200, 200)), "no face"),
        (np.ones((1, 1)), "no face"),
        (np.ones((30, 5000)), "no face"),
        *((scene, "no face") for scene in load_sample_images().images),
        (np.full((50, 50), np.nan), "NaN"),
        (np.ones((3, 50, 50)), "shape"),
        (None, "neither a path nor an array"),
    ],
)
def test_error_names_image_without_face(model, image, cause):
    with pytest.raises(PictureError, match=f"image 1: .*{cause}"):
        model.predict([IMAGES[0], image])


def test_error_lists_all_failed_indices_and_pickles():
    with pytest.raises(PictureError, match="and 2 more") as caught:
        find_faces([IMAGES[0], *[np.zeros((40, 40))] * 7, IMAGES[1]])
    assert pickle.loads(pickle.dumps(caught.value)).indices == [1, 2, 3, 4, 5, 6, 7]


def test_each_class_pair_selects_discriminative_patches():
    features = PatchFeatures(patches_per_pair=1).fit(IMAGES, LABELS)
    assert list(features.salient_patches_) == [
        ("happy", "sad"),
        ("happy", "surprise"),
        ("sad", "surprise"),
    ]
    (patch,) = features.salient_patches_["happy", "sad"]  # They differ in the mouth alone.
    assert "lip" in patch or patch == "lower cheek"
    assert set(features.patches_) == set().union(*features.salient_patches_.values())
    X = features.set_output(transform="pandas").transform(draw_unseen_faces())
    assert {name.rpartition(" ")[0] for name in X.columns} == set(features.patches_)
    assert len(PatchFeatures().fit(IMAGES[:3]).patches_) == 13


def test_fit_transform_equals_fit_then_transform():
    features = PatchFeatures()
    assert_array_equal(
        features.fit_transform(IMAGES[:6], LABELS[:6]), features.transform(IMAGES[:6])
    )


def test_results_are_independent_of_threads_and_batch(model):
    single_threaded = clone(model).set_params(n_jobs=1).fit(IMAGES, LABELS)
    per_image = np.vstack([single_threaded.predict_proba([image]) for image in draw_unseen_faces()])
    assert_array_equal(per_image, model.predict_proba(draw_unseen_faces()))


def test_batch_processes_two_images_concurrently():
    both_started = threading.Barrier(2, timeout=30)

    class BlockingImage:
        def __array__(self, dtype=None, copy=None):
            both_started.wait()
            return IMAGES[0]

    assert find_faces([BlockingImage(), BlockingImage()], n_jobs=2) == find_faces([IMAGES[0]]) * 2


def test_zero_weight_images_are_ignored(model):
    weighted = clone(model).fit(
        [*IMAGES, *draw_unseen_faces()],
        [*LABELS, "sad", "happy", "sad"],
        [1] * len(LABELS) + [0] * 3,
    )
    assert weighted.features_.salient_patches_ == model.features_.salient_patches_
    assert_array_equal(weighted.features_.template_, model.features_.template_)
    assert_recognizes(weighted, draw_unseen_faces())


def test_groups_reach_classifier_directly_and_by_routing(monkeypatch):
    received_groups, fit, subjects = [], belrs.GABEL.fit, np.repeat(list("abcd"), 3)

    def record_groups(self, X, y, sample_weight=None, groups=None):
        received_groups.append(list(groups))
        return fit(self, X, y, sample_weight, groups)

    monkeypatch.setattr(belrs.GABEL, "fit", record_groups)
    model, X, y = ExpressionClassifier(random_state=0), IMAGES[:12], LABELS[:12]
    assert_recognizes(model.fit(X, y, groups=subjects), draw_unseen_faces())
    with config_context(enable_metadata_routing=True):
        cross_val_score(model, X, y, cv=GroupKFold(2), params={"groups": subjects})
    trained = [list(subjects[train]) for train, _ in GroupKFold(2).split(X, y, subjects)]
    assert received_groups == [list(subjects), *trained]
    with pytest.raises(ValueError, match="groups has 11 rows"):
        model.fit(X, y, groups=subjects[1:])


def test_patch_features_work_in_pipeline():
    subjects = np.arange(12) // 3
    pipeline = make_pipeline(PatchFeatures(), SVC())
    scores = cross_val_score(pipeline, IMAGES[:12], LABELS[:12], groups=subjects, cv=GroupKFold(2))
    assert scores.tolist() == [1, 1]


@pytest.mark.parametrize("labels", [LABELS[:9], [7, 0, -1] * 3, [True, False, False] * 3])
def test_save_and_pickle_preserve_model(tmp_path, labels):
    model = ExpressionClassifier(patches_per_pair=2, random_state=0).fit(IMAGES[:9], labels)
    model.save(tmp_path / "model.belrs")
    expected = model.predict_proba(draw_unseen_faces())
    for copy in belrs.load(tmp_path / "model.belrs"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert copy.features_.salient_patches_ == model.features_.salient_patches_
        assert_array_equal(copy.classes_, model.classes_, strict=True)
        assert_array_equal(copy.predict_proba(draw_unseen_faces()), expected)


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (ExpressionClassifier(random_state=0), "predict"),
        (ExpressionClassifier(random_state=0), "predict_proba"),
        (PatchFeatures(), "transform"),
    ],
)
def test_concurrent_refit_does_not_affect_running_call(estimator, method):
    estimator = clone(estimator).fit(IMAGES[:6], LABELS[:6])
    expected = getattr(estimator, method)(IMAGES[:1])

    class RefittingImage:
        def __array__(self, dtype=None, copy=None):
            estimator.set_params(patches_per_pair=1).fit(IMAGES[6:10], ["a", "b"] * 2)
            return IMAGES[0]

    assert_array_equal(getattr(estimator, method)([RefittingImage()]), expected)


def test_failed_fit_preserves_previous_model(model):
    copy = pickle.loads(pickle.dumps(model))
    with pytest.raises(PictureError):
        copy.fit([IMAGES[0], np.zeros((50, 50))], ["a", "b"])
    assert_recognizes(copy, draw_unseen_faces())


@pytest.mark.parametrize(
    ("parameters", "labels", "cause"),
    [
        ({"patches_per_pair": 0}, EXPRESSIONS, "patches_per_pair"),
        ({"detect": "no"}, EXPRESSIONS, "detect"),
        ({"n_jobs": 0}, EXPRESSIONS, "n_jobs"),
        ({}, EXPRESSIONS[:2], "3 images and y has 2"),
        ({}, None, "y is None"),
    ],
)
def test_errors_name_invalid_arguments(parameters, labels, cause):
    with pytest.raises(ValueError, match=cause):
        ExpressionClassifier(**parameters).fit(IMAGES[:3], labels)


def test_unfitted_estimators_raise():
    with pytest.raises(NotFittedError):
        ExpressionClassifier().predict(IMAGES)
    with pytest.raises(NotFittedError):
        PatchFeatures().transform(IMAGES)
