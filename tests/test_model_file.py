"""Copying, pickling, saving and loading of models, and handling of corrupted files."""

import copy
import errno
import hashlib
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor

import belrs
import joblib
import numpy as np
import pandas as pd
import pytest
from estimators import assert_same, assert_valid_output, every_estimator, make_separated_classes
from hypothesis import given, settings
from hypothesis import strategies as st


def make_frame():
    X, y = make_separated_classes(60)
    X[::9, 0] = np.nan
    frame = pd.DataFrame(X, columns=list("abcd"))
    frame = frame.assign(
        shop=["n\u00f6rth", "south", None] * 20, day=pd.date_range("2024", periods=60)
    )
    return frame, pd.Series(np.array(["ant", "bee", "cat"])[y])


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.belrs"
    belrs.GABEL(n_units=4, random_state=0).fit(*make_frame()).save(path)
    return path


def rewrite_archive(source, change, sign=True):
    """Writes a copy of `source` after `change(header, members)`; `sign` updates its checksum."""
    with zipfile.ZipFile(source) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    checksum = members.pop("sha256")
    header = json.loads(members["model.json"])
    change(header, members)
    members["model.json"] = json.dumps(header).encode()
    signed = b"".join(f"{n}\n{len(data)}\n".encode() + data for n, data in sorted(members.items()))
    members["sha256"] = hashlib.sha256(signed).hexdigest() if sign else checksum
    path = source.with_name("changed.belrs")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


def encode_npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


@every_estimator
@pytest.mark.parametrize("data", [make_frame, make_separated_classes])
def test_copies_preserve_predictions_and_attributes(make, data, tmp_path):
    X, y = data()
    model = make(class_weight={y[0]: 2}, n_jobs=np.int64(1)).fit(X, y)
    model.save(tmp_path / "saved")
    joblib.dump(model, tmp_path / "dumped")
    for other in [
        belrs.load(str(tmp_path / "saved")),
        joblib.load(tmp_path / "dumped"),
        joblib.load(tmp_path / "dumped", mmap_mode="r"),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ]:
        assert type(other) is type(model)
        assert other.get_params() == model.get_params()
        assert_same(other.predict_proba(X), model.predict_proba(X))
        assert_same(other.predict(X), model.predict(X))
        for name in set(dir(model)) - {"oob_decision_function_"}:  # It would reveal the labels.
            if name.endswith("_") and not name.startswith("_") and hasattr(model, name):
                assert_same(getattr(other, name), getattr(model, name))


@pytest.mark.parametrize("names", [["a", "bc"], [b"a", b"b"], [False, True], np.float32([1, 2])])
def test_labels_keep_their_type(names, tmp_path):
    X, y = make_separated_classes(n_classes=2)
    model = belrs.BELPR(random_state=np.random.default_rng(0)).fit(X, np.array(names)[y])
    model.save(tmp_path / "model")
    assert_same(belrs.load(tmp_path / "model").predict(X), model.predict(X))


def test_file_opens_with_numpy_alone(model_path):
    with np.load(model_path, allow_pickle=False) as arrays:
        assert_same(arrays["network/amygdala_weights"], belrs.load(model_path).amygdala_weights_)


@settings(max_examples=300)
@given(st.data())
def test_truncated_or_corrupted_file_is_rejected_or_unchanged(model_path, data):
    content = bytearray(model_path.read_bytes())
    offset = data.draw(st.integers(0, len(content) - 1))
    path = model_path.with_name("damaged.belrs")
    path.write_bytes(content[:offset])
    with pytest.raises(ValueError, match="cannot load"):
        belrs.load(path)
    content[offset] ^= data.draw(st.integers(1, 255))
    path.write_bytes(content)
    try:
        model = belrs.load(path)
    except ValueError:
        return
    assert_same(
        model.predict_proba(make_frame()[0]), belrs.load(model_path).predict_proba(make_frame()[0])
    )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@settings(max_examples=200)
@given(st.data())
def test_forged_file_is_rejected_or_valid(model_path, data):
    def change(header, members):
        if data.draw(st.booleans()):
            name = data.draw(st.sampled_from([name for name in members if name.endswith(".npy")]))
            array = np.load(io.BytesIO(members[name]))
            value = data.draw(st.sampled_from([0, 1, -1, 4e9, 1e15, 1e300, np.nan]))
            with np.errstate(all="ignore"):
                filled = np.full(array.shape, value).astype(array.dtype)
            members[name] = encode_npy(
                data.draw(st.sampled_from([filled, array.ravel()[1:], array > 0]))
            )
            return
        node, key = header, "fitted"
        while isinstance(node[key], (dict, list)) and node[key] and data.draw(st.integers(0, 5)):
            node = node[key]
            key = data.draw(st.sampled_from(list(node) if type(node) is dict else range(len(node))))
        node[key] = data.draw(JSON)

    try:
        model = belrs.load(rewrite_archive(model_path, change))
        model.predict(make_frame()[0])
    except ValueError:
        return
    assert_valid_output(model, make_frame()[0])


class FailOnUnpickle:
    def __reduce__(self):
        return pytest.fail, ("a pickle in the file was run",)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, _: header.update(version=4), "format 4.*newer belrs"),
        (lambda header, _: header.update(format="other"), "another program"),
        (lambda header, _: header.update(estimator="load"), "unknown estimator"),
        (lambda header, _: header["fitted"]["classes"].pop(), "do not match"),
        (lambda _, members: members.pop("network/fill.npy"), "fill is missing"),
        (
            lambda _, members: members.update(
                {"history.npy": encode_npy(np.array([FailOnUnpickle()]))}
            ),
            "object",
        ),
    ],
)
def test_load_error_describes_invalid_file(model_path, change, message):
    with pytest.raises(ValueError, match=message):
        belrs.load(rewrite_archive(model_path, change))


def test_checksum_detects_modification(model_path):
    path = rewrite_archive(
        model_path, lambda header, _: header["fitted"]["classes"].reverse(), sign=False
    )
    with pytest.raises(ValueError, match="altered"):
        belrs.load(path)


def test_load_rejects_other_file_types(model_path, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(FailOnUnpickle()))
    np.savez(tmp_path / "arrays.npz", weights=np.ones(3))
    with zipfile.ZipFile(tmp_path / "inflating", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("model.json", bytes(10**7))
    for name, message in [("pickle", "zip"), ("arrays.npz", "model.json"), ("inflating", "repack")]:
        with pytest.raises(ValueError, match=f"cannot load .*{name} .*{message}"):
            belrs.load(tmp_path / name)
    with pytest.raises(FileNotFoundError):
        belrs.load(tmp_path / "absent")


def test_full_disk_keeps_previous_file(model_path, tmp_path, monkeypatch):
    def fail_fsync(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "model"
    path.write_bytes(b"previous")
    monkeypatch.setattr(os, "fsync", fail_fsync)
    with pytest.raises(OSError, match=r"No space left.*model'$"):
        belrs.load(model_path).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


def test_crash_during_save_keeps_previous_file(model_path, tmp_path):
    path = tmp_path / "model"
    path.write_bytes(b"previous")
    script = """
import os, sys, belrs
model = belrs.load(sys.argv[1])
os.fsync = lambda _: os._exit(9)
model.save(sys.argv[2])
"""
    assert subprocess.run([sys.executable, "-c", script, model_path, path]).returncode == 9
    assert path.read_bytes() == b"previous"


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_overwrite_preserves_symlink_and_mode(model_path, tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    belrs.load(model_path).save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert target.read_bytes() == model_path.read_bytes()


requires_root = pytest.mark.skipif(
    os.name != "posix" or os.geteuid() != 0, reason="chown needs root"
)


@requires_root
def test_overwrite_preserves_owner_and_group(model_path, tmp_path):
    path = tmp_path / "model"
    path.touch(0o640)
    os.chown(path, 1234, 5678)
    os.utime(path, (0, 0))
    belrs.load(model_path).save(path)
    after = path.stat()
    assert (after.st_uid, after.st_gid, after.st_mode & 0o777) == (1234, 5678, 0o640)
    assert after.st_mtime > 0


@requires_root
def test_failed_chown_keeps_previous_file(model_path, tmp_path, monkeypatch):
    def deny_chown(*_):
        raise PermissionError

    path = tmp_path / "model"
    path.write_bytes(b"previous")
    os.chown(path, 1234, 5678)
    monkeypatch.setattr(os, "chown", deny_chown)
    with pytest.raises(PermissionError, match="cannot keep the owner"):
        belrs.load(model_path).save(path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"previous"]


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_save_writes_to_named_pipe(model_path, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(belrs.load(model_path).save, pipe)
        assert pipe.read_bytes() == model_path.read_bytes()
        future.result()
    assert pipe.is_fifo()


def test_save_error_names_requested_path(model_path, tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.+model'$"):
        belrs.load(model_path).save(tmp_path / "absent" / "model")
    with pytest.raises((IsADirectoryError, PermissionError), match=f"{tmp_path.name}'$"):
        belrs.load(model_path).save(tmp_path)


@every_estimator
def test_unpickling_accepts_unaligned_buffers(make):
    X, y = make_separated_classes()
    model, buffers = make().fit(X, y), []
    pickled = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
    unaligned = [memoryview(b"-" + bytes(buffer.raw()))[1:] for buffer in buffers]
    assert_same(pickle.loads(pickled, buffers=unaligned).predict_proba(X), model.predict_proba(X))
