"""`read_faces` and `read_video`, on images and clips composed of synthetic faces."""

import struct
import subprocess
import sys
import threading
import tracemalloc
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np
import pytest
from belrs.faces import ExpressionClassifier, PictureError, find_faces
from belrs.faces._smoothing import ProbabilitySmoother
from drawn_faces import EXPRESSIONS, draw_face, drawn_set
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import load_sample_images
from sklearn.exceptions import NotFittedError

FRAME_RATE, SHAPE, BACKGROUND = 25, (200, 360), 70
HAPPY, SAD, SURPRISE = (draw_face(name, 20 + i) for i, name in enumerate(EXPRESSIONS))


@pytest.fixture(scope="module")
def model():
    return ExpressionClassifier(random_state=0).fit(*drawn_set())


def position_face(image, x, y=100, zoom=0.75, tilt=0):
    transform = cv2.getRotationMatrix2D((79.5, 79.5), -tilt, zoom)
    transform[:, 2] += x - 79.5, y - 79.5
    return image, transform


def render_frame(*faces, shape=SHAPE):
    """The later faces are in front."""
    image = np.full(shape, BACKGROUND, np.uint8)
    head = cv2.ellipse(np.zeros((160, 160), np.uint8), (80, 78), (46, 56), 0, 0, 360, 1, -1)
    for face, transform in faces:
        pixels, mask = (cv2.warpAffine(layer, transform, shape[::-1]) for layer in (face, head))
        np.copyto(image, pixels, where=mask > 0)
    return image


def write_video(path, frames, codec="mp4v"):
    writer = cv2.VideoWriter(
        str(path), cv2.VideoWriter.fourcc(*codec), FRAME_RATE, frames[0].shape[::-1]
    )
    for frame in frames:
        writer.write(cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR))
    writer.release()
    return path


@pytest.fixture
def read_clip(model, tmp_path):
    def read_clip(frames, **options):
        results = list(model.read_video(write_video(tmp_path / "clip.mp4", frames), **options))
        assert len(results) == len(frames)
        return [faces for _, faces in results]

    return read_clip


def encode_label_runs(frames):
    """Run-length encode the frames' {number: label} dicts: the values and the run lengths."""
    labels_by_number = ({face.number: face.label for face in faces} for faces in frames)
    label_runs = [(runs, len(list(run))) for runs, run in groupby(labels_by_number)]
    return [runs for runs, _ in label_runs], [length for _, length in label_runs]


def test_read_faces_returns_all_faces_largest_first(model):
    group = render_frame(
        position_face(SAD, 50, 60, 0.4),
        position_face(HAPPY, 150, zoom=1),
        position_face(SURPRISE, 280, tilt=25),
    )
    faces, empty = model.read_faces([group, render_frame()])
    assert empty == []
    assert [(face.number, face.label) for face in faces] == [
        (0, "happy"),
        (1, "surprise"),
        (2, "sad"),
    ]
    centers = [(face.box.x, face.box.y) for face in faces]
    assert_allclose(centers, [(150, 100), (280, 100), (50, 60)], atol=8)
    assert [faces[0].box] == find_faces([group])
    expected = dict(zip(model.classes_, model.predict_proba([group])[0], strict=True))
    assert faces[0].probabilities == expected


def test_scenery_has_no_faces(model):
    assert model.read_faces(load_sample_images().images) == [[], []]


def test_read_faces_raises_for_unreadable_image(model, tmp_path):
    with pytest.raises(PictureError, match=r"gone\.png.*cannot be read") as caught:
        model.read_faces([render_frame(), tmp_path / "gone.png"])
    assert caught.value.indices == [1]


def test_box_corners_rotate_with_tilt():
    (box,) = find_faces([render_frame(position_face(HAPPY, 150, tilt=20))])
    corners = np.array(box.corners())
    right, down = corners[1] - corners[0]
    assert_allclose(corners.mean(axis=0), (box.x, box.y))
    assert_allclose(
        [np.hypot(right, down), np.degrees(np.arctan2(down, right))], [box.side, box.tilt]
    )


@pytest.mark.parametrize(
    ("name", "codec"), [("é 顔 %d.mp4", "mp4v"), ("a.avi", "MJPG"), ("a.mkv", "FFV1")]
)
def test_frames_have_timestamps(model, tmp_path, name, codec):
    path = write_video(
        tmp_path / f"clip{Path(name).suffix}", [render_frame(position_face(SAD, 100))] * 5, codec
    )
    times, frames = zip(*model.read_video(path.rename(tmp_path / name)), strict=True)
    assert_allclose(times, np.arange(5) / FRAME_RATE, atol=1e-6)
    assert encode_label_runs(frames) == ([{0: "sad"}], [5])


def test_video_rotation_metadata_is_applied(model, tmp_path):
    path = write_video(
        tmp_path / "clip.mp4", [np.rot90(render_frame(position_face(SAD, 100))).copy()] * 3
    )
    content = bytearray(path.read_bytes())
    struct.pack_into(">5i", content, content.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(content)
    assert encode_label_runs(faces for _, faces in model.read_video(path)) == ([{0: "sad"}], [3])


def test_tracking_follows_translation_rotation_and_scale(read_clip):
    trajectory = np.linspace([60, 70, 0.55, -25], [270, 110, 1.3, 25], 70)
    frames = read_clip([render_frame(position_face(HAPPY, *pose)) for pose in trajectory])
    assert encode_label_runs(frames) == ([{0: "happy"}], [70])
    for (face,), (x, y, zoom, tilt) in zip(frames, trajectory, strict=True):
        assert (face.box.x, face.box.y) == pytest.approx((x, y), abs=10 * zoom)
        assert face.box.side == pytest.approx(96 * zoom, rel=0.25)
        assert face.box.tilt == pytest.approx(tilt, abs=4)


@pytest.mark.parametrize("speed", [3, 7])
@pytest.mark.parametrize("y_offset", [0, 40])
def test_crossing_faces_keep_numbers(read_clip, speed, y_offset):
    steps = range(0, 240, speed)
    frames = read_clip(
        [
            render_frame(position_face(SAD, 60 + x), position_face(HAPPY, 300 - x, 100 + y_offset))
            for x in steps
        ]
    )
    first, last = ({face.label: face.number for face in frames[i]} for i in (0, -1))
    assert first == last
    assert sorted(first.values()) == [0, 1]
    assert {face.number for faces in frames for face in faces} == {0, 1}


def test_occluded_face_keeps_number(read_clip):
    frames = [render_frame(position_face(SAD, x)) for x in range(40, 330, 3)]
    for frame in frames:
        frame[:, 170:210] = 200
    runs, _ = encode_label_runs(read_clip(frames))
    assert {number for labels_by_number in runs for number in labels_by_number} == {0}
    assert runs[0] == runs[-1] == {0: "sad"}
    assert {} in runs


def test_passing_face_is_reported_from_entry_to_exit(read_clip):
    x_positions = range(-60, 420, 6)
    frames = read_clip(
        [
            render_frame(position_face(SAD, 180, 50, 0.6), position_face(HAPPY, x, 150, 0.6))
            for x in x_positions
        ]
    )
    runs, (before, _, after) = encode_label_runs(frames)
    assert runs == [{0: "sad"}, {0: "sad", 1: "happy"}, {0: "sad"}]
    assert -10 < x_positions[before] <= 36
    assert 324 <= x_positions[-after] < 370


@pytest.mark.parametrize(("n_absent", "number"), [(1, 0), (10, 0), (40, 1)])
def test_only_short_absence_keeps_number(read_clip, n_absent, number):
    empty, before, after = (
        [render_frame()],
        [render_frame(position_face(SAD, 100))],
        [render_frame(position_face(SAD, 140))],
    )
    expected = [{}, {0: "sad"}, {}, {number: "sad"}], [3, 4, n_absent, 4]
    assert (
        encode_label_runs(read_clip(empty * 3 + before * 4 + empty * n_absent + after * 4))
        == expected
    )


def test_scene_cut_assigns_new_number_immediately(read_clip):
    frames = [render_frame(position_face(SAD, 80))] * 5 + [
        render_frame(position_face(HAPPY, 280, zoom=0.35))
    ] * 5
    assert encode_label_runs(read_clip(frames)) == ([{0: "sad"}, {1: "happy"}], [5, 5])


def test_thorough_search_finds_small_face_beside_large_face(read_clip):
    frames = [
        render_frame(
            position_face(HAPPY, 100, zoom=1.6), position_face(SAD, 290, zoom=0.3, tilt=28)
        )
    ] * 2
    assert [len(faces) for faces in read_clip(frames, thorough=True)] == [2, 2]


def test_label_ignores_single_frame_and_follows_sustained_change(model, read_clip):
    happy, sad = (
        render_frame(position_face(draw_face(name, 20), 100)) for name in ("happy", "sad")
    )
    assert model.predict([happy, sad]).tolist() == ["happy", "sad"]
    frames = read_clip(([happy] * 7 + [sad]) * 3 + [happy] * 6 + [sad] * 20)
    runs, (n_happy, _) = encode_label_runs(frames)
    assert runs == [{0: "happy"}, {0: "sad"}]
    assert 30 <= n_happy <= 30 + 0.3 * FRAME_RATE
    for (face,) in frames:
        assert face.label == max(face.probabilities, key=face.probabilities.get)
        assert sum(face.probabilities.values()) == pytest.approx(1)


def test_smoother_ignores_noise_and_follows_small_sustained_margin():
    smoother, noise = (
        ProbabilitySmoother(0, np.array([0.6, 0.4])),
        np.random.default_rng(0).normal(0, 0.05, 300),
    )
    probabilities = np.r_[0.5 + noise, [0.45] * 30]
    labels = [
        smoother.update(i / 30, np.array([p, 1 - p])).argmax() for i, p in enumerate(probabilities)
    ]
    assert np.count_nonzero(np.diff(labels)) <= 2
    assert labels[-1] == 1


def test_results_are_independent_of_threads_and_refit(model, tmp_path):
    path = write_video(
        tmp_path / "clip.mp4", [render_frame(position_face(SAD, 60 + 3 * x)) for x in range(40)]
    )
    other = clone(model).set_params(n_jobs=1).fit(*drawn_set())
    frames = other.read_video(path)
    other.fit([HAPPY, SAD] * 2, [0, 1] * 2)
    assert list(frames) == list(model.read_video(path))


def test_memory_is_independent_of_clip_length(model, tmp_path):
    peaks = []
    for n_frames in 100, 400:
        path = write_video(
            tmp_path / "clip.mp4", [render_frame(position_face(SAD, 100))] * n_frames
        )
        tracemalloc.start()
        assert sum(len(faces) for _, faces in model.read_video(path)) == n_frames
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_no_thread_runs_between_frames(model, tmp_path):
    before = threading.active_count()
    frames = model.read_video(
        write_video(tmp_path / "clip.mp4", [render_frame(position_face(SAD, 100))] * 60)
    )
    assert next(frames).time == 0
    assert threading.active_count() == before


def test_read_video_rejects_invalid_file_eagerly(model, tmp_path):
    valid_content = write_video(
        tmp_path / "valid.mp4", [render_frame(position_face(SAD, 100))] * 5
    ).read_bytes()
    for content in b"", b"not a video", valid_content[: len(valid_content) // 2]:
        (tmp_path / "bad.mp4").write_bytes(content)
        with pytest.raises(ValueError, match=r"bad\.mp4 cannot be decoded"):
            model.read_video(tmp_path / "bad.mp4")
    (tmp_path / "notes.txt").write_text("Some notes on the clip.\n" * 500)
    with pytest.raises(ValueError, match=r"notes\.txt cannot be decoded"):
        model.read_video(tmp_path / "notes.txt")
    with pytest.raises(FileNotFoundError, match=r"gone\.mp4"):
        model.read_video(tmp_path / "gone.mp4")
    with pytest.raises(TypeError, match="one video file, not list"):
        model.read_video([tmp_path / "valid.mp4"])
    with pytest.raises(NotFittedError):
        ExpressionClassifier().read_video(tmp_path / "valid.mp4")


def test_truncated_clip_yields_frames_and_warns(model, tmp_path):
    path = write_video(tmp_path / "clip.avi", [render_frame(position_face(SAD, 100))] * 50, "MJPG")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.warns(UserWarning, match=r"of its 2\.0 s; it may be damaged"):
        assert 20 <= len(list(model.read_video(path))) <= 26


def test_example_writes_annotated_video(model, tmp_path):
    model.save(tmp_path / "model.belrs")
    write_video(
        tmp_path / "clip.mp4", [render_frame(position_face(SAD, 100))] * 3 + [render_frame()] * 2
    )
    example = Path(__file__).parents[1] / "examples" / "annotate_video.py"
    command = [sys.executable, example, "model.belrs", "clip.mp4", "copy.mp4"]
    subprocess.run(command, cwd=tmp_path, check=True)
    copy = cv2.VideoCapture(str(tmp_path / "copy.mp4"))
    images = [copy.read()[1] for _ in range(int(copy.get(cv2.CAP_PROP_FRAME_COUNT)))]
    is_colored = [(np.ptp(image, axis=2) > 60).sum() > 100 for image in images]
    assert is_colored == [True] * 3 + [False] * 2
