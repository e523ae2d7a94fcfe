"""The first import of OpenCV, which requires a new process."""

import subprocess
import sys

import belrs
import cv2
import pytest
from belrs.faces import ExpressionClassifier, _detection, find_faces
from drawn_faces import drawn_set

# OpenCV's loader puts its bare extension in sys.modules for a moment. This holds it there until
# the other threads have imported it, which can happen by chance under load.
PROGRAM = """
import importlib, sys, time
from concurrent.futures import ThreadPoolExecutor
import belrs
from belrs.faces import ExpressionClassifier, find_faces, load_folders

def import_with_delay(name, package=None, import_module=importlib.import_module):
    module = import_module(name, package)
    time.sleep(0.3 * (name == "cv2"))
    return module

def predict_image(index):
    while index and not hasattr(sys.modules.get("cv2"), "imdecode"):
        time.sleep(0.001)
    return belrs.load("model.belrs").predict([paths[index]])

importlib.import_module = import_with_delay
paths, labels, _ = load_folders(".")
assert "cv2" not in sys.modules
"""


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("faces")
    images, labels = drawn_set(range(2))
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        (directory / label).mkdir(exist_ok=True)
        cv2.imwrite(str(directory / label / f"{index}.png"), image)
    ExpressionClassifier(random_state=0).fit(images, labels).save(directory / "model.belrs")
    return directory


@pytest.mark.parametrize(
    "call",
    [
        "find_faces(paths, n_jobs=6)",
        "ExpressionClassifier(n_jobs=6).fit(paths, labels).predict(paths)",
        "ThreadPoolExecutor(6).map(predict_image, range(6))",
    ],
    ids=["find", "fit", "caller threads"],
)
def test_first_call_in_process_is_thread_safe(directory, call):
    program = f"{PROGRAM}\nprint(len(list({call})))"
    process = subprocess.run(
        [sys.executable, "-c", program], cwd=directory, capture_output=True, text=True, timeout=300
    )
    assert process.stdout.strip() == "6", process.stderr


@pytest.mark.parametrize("missing", ["files", "data", "CascadeClassifier"])
def test_opencv_without_cascades_reports_install_command(directory, monkeypatch, tmp_path, missing):
    _detection._cascade_pool.clear()
    if missing == "files":
        monkeypatch.setattr(cv2.data, "haarcascades", str(tmp_path))
    else:
        monkeypatch.delattr(cv2, missing)
    images, labels = drawn_set([0])
    with pytest.raises(ImportError, match=r"lacks the Haar cascades.*pip uninstall opencv-python"):
        find_faces(images)
    model = belrs.load(directory / "model.belrs").set_params(detect=False)
    assert model.predict([image[32:128, 32:128] for image in images]).tolist() == labels
