"""The loaders, on each data set's directory layout."""

import pytest
from belrs import faces


def create_files(directory, *names):
    for name in names:
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).touch()


def add_sequence(directory, subject, sequence, n_frames, label=None):
    frames = [f"{subject}/{sequence}/{subject}_{sequence}_{i + 1:08}" for i in range(n_frames)]
    create_files(directory / "cohn-kanade-images", *(f"{frame}.png" for frame in frames))
    (directory / "Emotion" / subject / sequence).mkdir(parents=True)
    if label is not None:
        (directory / "Emotion" / f"{frames[-1]}_emotion.txt").write_text(f"   {label:.7e}\n")


def list_rows(face_set, directory):
    paths, labels, subjects = (column.tolist() for column in face_set)
    names = [path.removeprefix(str(directory))[1:].replace("\\", "/") for path in paths]
    return list(zip(names, labels, subjects, strict=True))


def test_load_folders_reads_one_directory_per_label(tmp_path):
    create_files(tmp_path, "sad/bo_1.PNG", "happy/ann_2.jpg", "happy/more/cy.tiff", "loose.png")
    create_files(tmp_path, "sad/notes.txt", "sad/._bo_1.PNG", ".cache/a.png", "__MACOSX/sad/b.png")
    assert list_rows(faces.load_folders(tmp_path), tmp_path) == [
        ("happy/ann_2.jpg", "happy", "ann"),
        ("happy/more/cy.tiff", "happy", "cy"),
        ("sad/bo_1.PNG", "sad", "bo"),
    ]


def test_load_jaffe_parses_labels_and_subjects(tmp_path):
    codes = ["AN", "DI", "FE", "HA", "NE", "SA", "SU"]
    create_files(
        tmp_path, *(f"KA.{code}1.39.tiff" for code in codes), "YM.HA3.54.tiff", "README.txt"
    )
    _, labels, subjects = faces.load_jaffe(str(tmp_path))
    assert " ".join(labels) == "anger disgust fear happy neutral sadness surprise happy"
    assert subjects.tolist() == ["KA"] * 7 + ["YM"]


def test_load_jaffe_names_unexpected_file(tmp_path):
    create_files(tmp_path, "KA.AN1.39.tiff", "holiday.jpg")
    with pytest.raises(ValueError, match=r"holiday\.jpg"):
        faces.load_jaffe(tmp_path)


def test_load_ck_plus_returns_last_frame_of_labeled_sequences(tmp_path):
    add_sequence(tmp_path, "S005", "001", 11, label=3)
    add_sequence(tmp_path, "S010", "001", 4)
    add_sequence(tmp_path, "S010", "002", 5, label=7)
    add_sequence(tmp_path, "S010", "004", 2, label=1)
    images = tmp_path / "cohn-kanade-images"
    create_files(images, "S005/001/.DS_Store")
    peaks = [
        ("S005/001/S005_001_00000011.png", "disgust", "S005"),
        ("S010/002/S010_002_00000005.png", "surprise", "S010"),
        ("S010/004/S010_004_00000002.png", "anger", "S010"),
    ]
    neutrals = [
        ("S005/001/S005_001_00000001.png", "neutral", "S005"),
        ("S010/002/S010_002_00000001.png", "neutral", "S010"),
    ]
    assert list_rows(faces.load_ck_plus(tmp_path), images) == peaks
    assert list_rows(faces.load_ck_plus(tmp_path, neutral=True), images) == sorted(peaks + neutrals)


@pytest.mark.parametrize("label", [-1, 2.5, 8, float("nan")])
def test_load_ck_plus_names_invalid_label(tmp_path, label):
    add_sequence(tmp_path, "S005", "001", 2, label)
    with pytest.raises(ValueError, match=r"S005_001_00000002_emotion\.txt"):
        faces.load_ck_plus(tmp_path)


def test_load_ck_plus_names_missing_frame(tmp_path):
    add_sequence(tmp_path, "S005", "001", 2, label=1)
    (tmp_path / "cohn-kanade-images/S005/001/S005_001_00000002.png").unlink()
    with pytest.raises(FileNotFoundError, match=r"S005_001_00000002\.png"):
        faces.load_ck_plus(tmp_path)


@pytest.mark.parametrize("load", [faces.load_folders, faces.load_jaffe, faces.load_ck_plus])
def test_error_names_empty_or_missing_directory(tmp_path, load):
    (tmp_path / "empty" / "Emotion").mkdir(parents=True)
    with pytest.raises(ValueError, match="empty contains no files like"):
        load(tmp_path / "empty")
    with pytest.raises(FileNotFoundError, match="absent"):
        load(tmp_path / "absent")
