"""Properties of every label format, checked on seeded random labels."""

import json
import random

import numpy as np
import pytest

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.reader import read_labelled_images


def to_xywh(box):
    return [box[0], box[1], box[2] - box[0], box[3] - box[1]]


def serialize_yolo(boxes):
    rows = [(x1 + x2) / 400 for x1, _, x2, _ in boxes], [(y1 + y2) / 200 for _, y1, _, y2 in boxes]
    lines = [
        f"0 {x} {y} {to_xywh(box)[2] / 200} {to_xywh(box)[3] / 100}"
        for x, y, box in zip(*rows, boxes, strict=True)
    ]
    return "img1/1.txt", "\n".join(lines)


def serialize_voc(boxes):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    items = [
        f"<object><name>0</name><bndbox>{corners.format(*box)}</bndbox></object>" for box in boxes
    ]
    return "1.xml", "\n".join(["<annotation>", *items, "</annotation>"])


def serialize_coco(boxes):
    document = {
        "images": [{"id": 7, "file_name": "1.jpg", "width": 200, "height": 100}],
        "categories": [{"id": 0, "name": "x"}],
        "annotations": [{"image_id": 7, "category_id": 0, "bbox": to_xywh(box)} for box in boxes],
    }
    return "all.json", json.dumps(document, indent=1)


def serialize_crowdhuman(boxes):
    people = [{"tag": "person", "hbox": to_xywh(box)} for box in boxes]
    return "annotation_val.odgt", json.dumps({"ID": "1", "gtboxes": people})


def serialize_widerperson(boxes):
    lines = ["1 {} {} {} {}".format(*box) for box in boxes]
    return "Annotations/1.jpg.txt", "\n".join([str(len(boxes)), *lines])


def serialize_mot(boxes):
    return "gt/gt.txt", "\n".join("1,1,{},{},{},{},1,1,1".format(*to_xywh(box)) for box in boxes)


def serialize_points(boxes):
    return "labels.json", json.dumps({"1.jpg": {"boxes": boxes}}, indent=1)


CLASS_KEY_BY_WRITER = {
    serialize_yolo: "0",
    serialize_voc: "0",
    serialize_coco: "0",
    serialize_crowdhuman: "hbox",
    serialize_widerperson: "1",
    serialize_mot: "1",
    serialize_points: "boxes",
}
every_format = pytest.mark.parametrize("writer", CLASS_KEY_BY_WRITER)


def get_format_name(writer):
    return writer.__name__.removeprefix("serialize_")


def make_random_boxes(generator):
    corners = [(generator.randint(-9, 199), generator.randint(-9, 99)) for _ in range(6)]
    return [
        [x, y, x + generator.randint(10, 40), y + generator.randint(10, 40)] for x, y in corners
    ]


def read_heads(writer, directory):
    (labelled_image,) = read_labelled_images(
        get_format_name(writer), directory, classes={CLASS_KEY_BY_WRITER[writer]: "head"}
    )
    assert labelled_image.labels.bodies is None
    return labelled_image.labels.heads


@every_format
@pytest.mark.parametrize(
    "reformat",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n",
        lambda text: "\n" + text.replace("\n", " \n\n"),
    ],
    ids=["clean", "windows", "blank lines"],
)
def test_boxes_round_trip_clipped_to_image(writer, reformat, tmp_path, write_file, write_image):
    write_image("img1/1.jpg")
    write_file("img1/._1.jpg", "a resource fork")
    generator = random.Random(0)
    for _ in range(10):
        boxes = make_random_boxes(generator)
        name, text = writer(boxes)
        write_file(name, reformat(text))
        expected = np.clip(boxes, 0, [200, 100, 200, 100])
        assert read_heads(writer, tmp_path) == pytest.approx(expected, abs=1e-3)


@every_format
def test_corrupt_file_gives_valid_boxes_or_one_line_error(
    writer, tmp_path, write_file, write_image
):
    write_image("img1/1.jpg")
    generator = random.Random(1)
    insertions = [
        "",
        "-",
        "nan",
        "1e999",
        "null",
        "[]",
        "{}",
        '"',
        " ",
        ",",
        "\n",
        "é",
        "9" * 400,
        "<",
    ]
    rejected_count = 0
    for _ in range(300):
        name, text = writer(make_random_boxes(generator))
        position = generator.randrange(len(text))
        write_file(
            name,
            text[:position]
            + generator.choice(insertions)
            + text[position + generator.randint(0, 3) :],
        )
        try:
            heads = read_heads(writer, tmp_path)
        except UserError as error:
            rejected_count += 1
            assert str(tmp_path) in str(error)
            assert "\n" not in str(error)
        else:
            assert (heads[:, 2:] > heads[:, :2]).all()
            assert ((heads >= 0) & (heads <= [200, 100, 200, 100])).all()
    assert rejected_count > 50


@pytest.mark.parametrize(
    ("writer", "location"),
    [
        (serialize_yolo, "line 2"),
        (serialize_voc, "line 3"),
        (serialize_coco, "annotations[1]"),
        (serialize_crowdhuman, "line 1"),
        (serialize_widerperson, "line 3"),
        (serialize_mot, "line 2"),
        (serialize_points, "entry '1.jpg'"),
    ],
)
def test_invalid_label_error_names_file_and_location(
    writer, location, tmp_path, write_file, write_image
):
    write_image("img1/1.jpg")
    file = write_file(*writer([[1, 1, 9, 9], [50, 50, 40, 60]]))
    with pytest.raises(UserError) as caught:
        read_heads(writer, tmp_path)
    assert str(caught.value) == f"{file}, {location}: the box has a negative width or height"


@every_format
def test_unknown_split_is_rejected(writer, tmp_path, write_file, write_image):
    write_image("img1/1.jpg")
    write_file(*writer([[1, 1, 9, 9]]))
    with pytest.raises(UserError, match="has no split 'tran'"):
        read_labelled_images(get_format_name(writer), tmp_path, split="tran")


@pytest.mark.parametrize(
    ("format", "directory", "message"),
    [("csv", "", "not a label format"), ("voc", "no", "not a directory"), ("voc", "", "no images")],
)
def test_invalid_format_or_directory_is_rejected(format, directory, message, tmp_path):
    with pytest.raises(UserError, match=message):
        read_labelled_images(format, tmp_path / directory)
