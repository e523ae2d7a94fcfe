"""Paths, labels and subject ids of the images in a directory."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# Formats that OpenCV cannot read are included, so they raise an error instead of being skipped.
SUFFIXES = {
    *(".avif", ".bmp", ".gif", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"),
}
JAFFE_LABELS = {
    "AN": "anger",
    "DI": "disgust",
    "FE": "fear",
    "HA": "happy",
    "NE": "neutral",
    "SA": "sadness",
    "SU": "surprise",
}
JAFFE_NAME = re.compile(rf"([A-Z]{{2}})[.-]({'|'.join(JAFFE_LABELS)})\d")
CK_LABELS = ("neutral", "anger", "contempt", "disgust", "fear", "happy", "sadness", "surprise")


class FaceSet(NamedTuple):
    """Three arrays of strings, with one entry per image."""

    paths: NDArray[np.str_]
    labels: NDArray[np.str_]
    subjects: NDArray[np.str_]


def load_folders(folder: str | os.PathLike[str]) -> FaceSet:
    """The images under `folder/<label>/`, at any depth.

    An image's subject is its name up to the first underscore: `ann` for `ann_2.png`.
    """
    rows = [
        (path, label.name, path.stem.partition("_")[0])
        for label in _list_entries(Path(folder))
        if label.is_dir()
        for path in _iterate_images(label)
    ]
    return _build_face_set(rows, folder, "<label>/<subject>_<n>.png")


def load_jaffe(folder: str | os.PathLike[str]) -> FaceSet:
    """Your copy of JAFFE: images named like `KA.AN1.39.tiff`, at any depth."""
    rows = []
    for path in _iterate_images(Path(folder)):
        if not (name := JAFFE_NAME.match(path.name.upper())):
            raise ValueError(f"{path} is not named like JAFFE's KA.AN1.39.tiff")
        rows.append((path, JAFFE_LABELS[name[2]], name[1]))
    return _build_face_set(rows, folder, "KA.AN1.39.tiff")


def load_ck_plus(folder: str | os.PathLike[str], *, neutral: bool = False) -> FaceSet:
    """Your copy of CK+: the last frame of each labeled sequence.

    `folder` contains `cohn-kanade-images` and `Emotion`. With `neutral`, the first frame of each
    subject's first labeled sequence is added as "neutral".
    """
    rows: list[tuple[Path, str, str]] = []
    for file in _iterate_files(Path(folder, "Emotion")):
        if not file.name.endswith("_emotion.txt"):
            continue
        subject = file.parent.parent.name
        sequence = Path(folder, "cohn-kanade-images", subject, file.parent.name)
        last_frame = sequence / file.name.replace("_emotion.txt", ".png")
        if not last_frame.is_file():
            raise FileNotFoundError(f"{file} labels {last_frame}, which is missing")
        if neutral and not (rows and rows[-1][2] == subject):
            rows.append((next(_iterate_images(sequence)), "neutral", subject))
        rows.append((last_frame, _read_ck_label(file), subject))
    return _build_face_set(rows, folder, "Emotion/S005/001/S005_001_00000011_emotion.txt")


def _read_ck_label(file: Path) -> str:
    content = file.read_bytes().strip()
    try:
        return CK_LABELS[range(len(CK_LABELS)).index(float(content))]  # type: ignore[arg-type]
    except ValueError:
        raise ValueError(f"{file} must contain a label from 0 to 7, got {content[:40]!r}") from None


def _list_entries(directory: Path) -> list[Path]:
    """Sorted, without the hidden files that file managers and archivers create."""
    paths = directory.iterdir()
    return sorted(path for path in paths if not path.name.startswith((".", "__MACOSX")))


def _iterate_files(directory: Path) -> Iterator[Path]:
    for path in _list_entries(directory):
        yield from _iterate_files(path) if path.is_dir() else [path]


def _iterate_images(directory: Path) -> Iterator[Path]:
    return (path for path in _iterate_files(directory) if path.suffix.lower() in SUFFIXES)


def _build_face_set(rows: list[tuple[Path, str, str]], directory: object, example: str) -> FaceSet:
    if not rows:
        raise ValueError(f"folder {directory} contains no files like {example}")
    return FaceSet(*(np.array(list(map(str, column))) for column in zip(*rows, strict=True)))
