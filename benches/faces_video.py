"""`read_video` against `predict` on the same frames: speed, accuracy and flicker.

    python benches/faces_video.py DIRECTORY

The directory is as for faces.py. Half its subjects train the model. Each clip shows the images of
one test subject in sequence, shifted, rotated and scaled over a background, with Gaussian noise.
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from belrs.faces import ExpressionClassifier, PictureError, find_faces
from common import create_parser, describe_environment, format_table, time_call
from faces import load_face_set
from sklearn.datasets import load_sample_image

FRAME_SIZE, FRAME_RATE = (640, 480), 30


def write_clip(file, paths, side, n_frames, rng):
    """Write a clip whose face is about `side` pixels wide. Return each frame's image index."""
    background = cv2.resize(load_sample_image("china.jpg")[..., ::-1], FRAME_SIZE)
    images, faces = [cv2.imread(path) for path in paths], find_faces(paths)
    image_indices = np.arange(n_frames) * len(paths) // n_frames
    phases = rng.uniform(0, 2 * np.pi, 4)
    writer = cv2.VideoWriter(file, cv2.VideoWriter.fourcc(*"mp4v"), FRAME_RATE, FRAME_SIZE)
    for index, image_index in enumerate(image_indices):
        x_shift, y_shift, rotation, zoom = np.sin(
            phases + index / FRAME_RATE * np.array([1.3, 0.9, 1.7, 0.7])
        )
        face = faces[image_index]
        transform = cv2.getRotationMatrix2D(
            (face.x, face.y), 8 * rotation, 1.15**zoom * side / face.side
        )
        transform[:, 2] += 320 + 120 * x_shift - face.x, 240 + 45 * y_shift - face.y
        frame = background.copy()
        cv2.warpAffine(
            images[image_index], transform, FRAME_SIZE, frame, borderMode=cv2.BORDER_TRANSPARENT
        )
        noise = 3 * rng.standard_normal((*FRAME_SIZE[::-1], 1), np.float32)
        writer.write((frame + noise).clip(0, 255).astype(np.uint8))
    writer.release()
    return image_indices


def decode_frames(file):
    capture = cv2.VideoCapture(file)
    while (frame := capture.read()[1]) is not None:
        yield cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def time_predict(model, file):
    """Seconds per frame, and labels. The time excludes decoding and rejected frames."""
    frames = dict(enumerate(decode_frames(file)))
    labels = np.full(len(frames), None)
    try:
        seconds, predicted = time_call(lambda: model.predict(frames.values()))
    except PictureError as error:
        for index in error.indices:
            del frames[index]
        seconds, predicted = time_call(lambda: model.predict(frames.values()))
    labels[list(frames)] = predicted
    return seconds / len(frames), labels


def time_read_video(model, file):
    seconds, frames = time_call(lambda: list(model.read_video(file)))
    labels = np.array([faces[0].label if faces else None for _, faces in frames], object)
    track_ids = {face.number for _, faces in frames for face in faces}
    return seconds / len(frames), labels, len(track_ids)


def measure_clips(model, clips):
    """The clips' median frame rates, and their mean quality metrics."""
    rates, metrics = [], []
    for file, expected in clips:
        predict_seconds, predict_labels = time_predict(model, file)
        video_seconds, video_labels, n_tracks = time_read_video(model, file)
        rates.append([1 / predict_seconds, 1 / video_seconds, predict_seconds / video_seconds])
        accuracies = [
            100 * np.mean(labels == expected) for labels in (predict_labels, video_labels)
        ]
        changes = [np.sum(labels[1:] != labels[:-1]) for labels in (predict_labels, video_labels)]
        metrics.append([*accuracies, *changes, n_tracks])
    return np.median(rates, axis=0), np.mean(metrics, axis=0)


def main():
    parser = create_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--clips", type=int, default=8)
    parser.add_argument("--frames", type=int, default=300)
    parser.add_argument("--sides", type=int, nargs="+", default=[90, 180], help="face widths")
    arguments = parser.parse_args()

    paths, labels, subjects = load_face_set(arguments.directory)
    unique_subjects = np.unique(subjects)
    train = np.isin(subjects, unique_subjects[::2])
    model = ExpressionClassifier(random_state=0).fit(paths[train], labels[train])
    rng, rows = np.random.default_rng(0), []
    for side in arguments.sides:
        with tempfile.TemporaryDirectory() as directory:
            clips = []
            for index, subject in enumerate(unique_subjects[1::2][: arguments.clips]):
                file, is_subject = str(Path(directory, f"{index}.mp4")), subjects == subject
                image_indices = write_clip(file, paths[is_subject], side, arguments.frames, rng)
                clips.append((file, labels[is_subject][image_indices]))
            for cores, n_jobs in ("one", 1), ("all", -1):
                cv2.setNumThreads(n_jobs)
                rates, metrics = measure_clips(model.set_params(n_jobs=n_jobs), clips)
                format_pair = "{:.1f} / {:.1f}".format
                speed = "{:.0f} / {:.0f}".format(*rates), f"{rates[2]:.1f}"
                quality = format_pair(*metrics[:2]), format_pair(*metrics[2:4]), f"{metrics[4]:.1f}"
                rows.append([str(side), cores, *speed, *quality])
    print(f"`predict` / `read_video`, on {describe_environment('cv2')}.\n")
    header = ["face, pixels", "cores", "frames per second", "speed-up", "accuracy, %"]
    print(format_table([*header, "label changes", "track ids"], rows))


if __name__ == "__main__":
    main()
