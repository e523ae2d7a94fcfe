"""Real photographs, from the directory in BELRS_FACES, which contains london/ and cmu/.

The accuracy thresholds allow for the noise of one split; benches/faces.py measures it.
"""

import os
from pathlib import Path

import cv2
import numpy as np
import pytest
from belrs.faces import ExpressionClassifier, PictureError, find_faces, load_folders
from sklearn.model_selection import GroupKFold, cross_val_score

FACES_DIRECTORY = os.environ.get("BELRS_FACES")
pytestmark = pytest.mark.skipif(not FACES_DIRECTORY, reason="BELRS_FACES is not set")


@pytest.fixture(scope="module")
def london():
    """A model of every other subject, and the others' images, labels and predictions."""
    paths, labels, subjects = load_folders(Path(FACES_DIRECTORY, "london"))
    train = np.isin(subjects, np.unique(subjects)[::2])
    model = ExpressionClassifier(random_state=0).fit(paths[train], labels[train])
    images = [cv2.imread(path, cv2.IMREAD_GRAYSCALE) for path in paths[~train]]
    return model, images, labels[~train], model.predict(images)


def test_london_accuracy_on_unseen_subjects(london):
    *_, labels, predicted = london
    assert np.mean(predicted == labels) >= 0.83


def test_cmu_accuracy_on_unseen_subjects():
    paths, labels, subjects = load_folders(Path(FACES_DIRECTORY, "cmu"))
    model = ExpressionClassifier(random_state=0)
    scores = cross_val_score(model, paths, labels, groups=subjects, cv=GroupKFold(3))
    assert scores.mean() >= 0.45


def test_accuracy_survives_rotation_translation_and_jpeg(london, tmp_path):
    model, images, labels, predicted = london
    rng = np.random.default_rng(0)
    paths = [str(tmp_path / f"{index}.jpg") for index in range(len(images))]
    for path, image in zip(paths, images, strict=True):
        transform = cv2.getRotationMatrix2D((192, 192), rng.uniform(-8, 8), 1)
        transform[:, 2] += rng.uniform(0, (256, 96))
        cv2.imwrite(path, cv2.warpAffine(image, transform, (640, 480), borderValue=128))
    assert model.score(paths, labels) >= np.mean(predicted == labels) - 0.06


@pytest.mark.parametrize("detect", [True, False])
def test_cropped_faces_get_same_labels(london, monkeypatch, detect):
    model, images, _, predicted = london
    crops = [
        cv2.getRectSubPix(image, (int(face.side),) * 2, (face.x, face.y))
        for image, face in zip(images[::2], find_faces(images[::2]), strict=True)
    ]
    monkeypatch.setattr(model, "detect", detect)
    assert np.mean(model.predict(crops) == predicted[::2]) >= 0.9


def test_dim_images_get_same_labels(london):
    model, images, _, predicted = london
    dim = [image // 5 for image in images[::2]]
    assert np.mean(model.predict(dim) == predicted[::2]) >= 0.9


def test_larger_of_two_faces_is_selected(london):
    images = london[1][::10]
    smaller = [np.pad(cv2.resize(image, (256, 256)), 64, "edge") for image in images[::-1]]
    pairs = [np.hstack(pair) for pair in zip(smaller, images, strict=True)]
    assert min(face.x for face in find_faces(pairs)) > 384


def test_group_image_gives_same_labels_as_single_images(london):
    model, images, _, predicted = london
    group = np.block([images[0:12:3], images[12:24:3], images[24:36:3]])
    (faces,) = model.read_faces([group])
    faces.sort(key=lambda face: (face.box.y // 384, face.box.x))
    assert len(faces) == 12
    assert np.sum([face.label for face in faces] == predicted[:36:3]) >= 11


def test_shoulders_and_hair_are_not_detected(london):
    crops = [crop for image in london[1][::20] for crop in (image[290:], image[:130])]
    with pytest.raises(PictureError) as caught:
        find_faces(crops)
    assert len(caught.value.indices) == len(crops)
