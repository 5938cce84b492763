"""File names whose case or Unicode form was changed by another operating system."""

import os

import pytest

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.reader import read_labelled_images

COMPOSED, DECOMPOSED = "caf\u00e9", "cafe\u0301"


@pytest.mark.parametrize(
    ("image", "label", "names"),
    [
        ("images/a.jpg", "labels/a.TXT", "CLASSES.TXT"),
        ("Images/A.JPG", "Labels/a.txt", "Labels/classes.txt"),
        (f"images/{DECOMPOSED}.jpg", f"labels/{COMPOSED}.txt", "obj.names"),
    ],
)
def test_yolo_label_lookup_ignores_case_and_unicode_form(
    tmp_path, write_file, write_image, image, label, names
):
    write_image(image)
    write_file(label, "0 0.5 0.5 0.1 0.2")
    write_file(names, "head")
    for metadata_file in ("._a.names", "._obj.names", "._data.yaml"):
        (tmp_path / metadata_file).write_bytes(b"\0\5\x16\7\xff")
    (labelled_image,) = read_labelled_images("yolo", tmp_path)
    assert labelled_image.labels.heads.tolist() == [[90, 40, 110, 60]]


def test_image_lookup_ignores_case_and_unicode_form(tmp_path, write_file, write_image):
    path = write_image(f"{DECOMPOSED}.JPG")
    write_file("Labels.JSON", f'{{"{COMPOSED.upper()}.jpg": {{"points": [[1, 2]]}}}}')
    assert [labelled_image.path for labelled_image in read_labelled_images("points", tmp_path)] == [
        path
    ]


def test_unreadable_directory_raises_error(tmp_path, write_image, monkeypatch):
    write_image("a.jpg")
    write_image("locked/b.jpg")
    scandir = os.scandir

    def deny_locked_directory(path):  # CI runs as root, which ignores file permissions.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="locked: Permission"):
        patch.setattr(os, "scandir", deny_locked_directory)
        read_labelled_images("empty", tmp_path)
