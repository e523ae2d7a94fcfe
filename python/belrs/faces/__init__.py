"""Facial expression recognition, from photograph to label. Needs the extra `faces`."""

from belrs.faces._batch import PictureError, find_faces
from belrs.faces._classifier import ExpressionClassifier
from belrs.faces._features import PatchFeatures
from belrs.faces._loaders import FaceSet, load_ck_plus, load_folders, load_jaffe
from belrs.faces._recognition import Face, Frame

__all__ = [
    "ExpressionClassifier",
    "Face",
    "FaceSet",
    "Frame",
    "PatchFeatures",
    "PictureError",
    "find_faces",
    "load_ck_plus",
    "load_folders",
    "load_jaffe",
]
