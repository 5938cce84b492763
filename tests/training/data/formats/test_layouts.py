"""Each format's own layouts, classes and ignore regions."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from crowdgauge.errors import UserError
from crowdgauge.training.data.formats.reader import read_labelled_images

BOX = [[80, 40, 120, 60]]
YOLO_BOX = "0.5 0.5 0.2 0.2"


def get_box_lists(labelled):
    labels = labelled.labels
    return [
        None if boxes is None else boxes.tolist()
        for boxes in (labels.heads, labels.bodies, labels.ignored)
    ]


def make_voc_xml(*objects, size=(200, 100)):
    template = (
        "<object><name>{}</name><difficult>{}</difficult>"
        "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>"
        "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    head = "<filename>old.jpg</filename><size><width>{}</width><height>{}</height></size>"
    body = "".join(template.format(*item) for item in objects)
    return f"<annotation>{head.format(*size)}{body}</annotation>"


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("valid/images/a.rf.1.JPG", "valid/labels/a.rf.1.txt"),
        ("images/val/a.png", "labels/val/a.txt"),
        ("val/a.jpg", "val/a.txt"),
    ],
)
@pytest.mark.parametrize("row", [YOLO_BOX, f"{YOLO_BOX} 0.9", "0.4 0.5 0.5 0.4 0.6 0.6"])
def test_yolo_reads_all_layouts_and_polygons(image, label, row, tmp_path, write_file, write_image):
    write_image("train/images/other.jpg")
    path = write_image(image)
    write_file(label, f"1 {row}\n0 {YOLO_BOX}")
    write_file("data.yaml", "val: ../valid/images\nnames: [no, Person]")
    (labelled,) = read_labelled_images("yolo", tmp_path, split="val")
    assert (labelled.path, get_box_lists(labelled)) == (path, [None, BOX, []])


def test_yolo_image_without_label_file_is_empty_and_plots_are_skipped(
    tmp_path, write_file, write_image
):
    for name in ("images/a.jpg", "images/b.jpg", "runs/plot.png"):
        write_image(name)
    write_file("labels/a.txt", f"0 {YOLO_BOX}")
    write_file("classes.txt", "head")
    write_file("few.txt", "C:\\work\\images\\b.jpg\n./images/a.jpg")
    assert [get_box_lists(labelled)[0] for labelled in read_labelled_images("yolo", tmp_path)] == [
        BOX,
        [],
    ]
    assert [
        get_box_lists(labelled)[0]
        for labelled in read_labelled_images("yolo", tmp_path, split="few")
    ] == [
        [],
        BOX,
    ]


@pytest.mark.parametrize(
    ("row", "classes", "message"),
    [
        ("0 100 50 40 20", None, "line 1: 100 is not a fraction"),
        ("0 0,5 0,5 0,2 0,2", None, "line 1: '0,5' is not a number"),
        (f"3 {YOLO_BOX}", None, "line 1: the dataset has no class 3"),
        (f"0 {YOLO_BOX}", {"haed": "head"}, "no class 'haed'; its classes are: head"),
        (f"0 {YOLO_BOX}", {"head": "face"}, "use head, body or ignore"),
    ],
)
def test_yolo_rejects_invalid_rows_and_classes(
    row, classes, message, tmp_path, write_file, write_image
):
    write_image("a.jpg")
    write_file("a.txt", row)
    write_file("data.yaml", "names: {0: head}")
    with pytest.raises(UserError, match=message):
        read_labelled_images("yolo", tmp_path, classes=classes)


def test_yolo_requires_label_files_and_class_mapping(tmp_path, write_file, write_image):
    write_image("a.jpg")
    with pytest.raises(UserError, match="no YOLO label file"):
        read_labelled_images("yolo", tmp_path)
    write_file("a.txt", f"0 {YOLO_BOX}")
    with pytest.raises(UserError, match="map one of its classes"):
        read_labelled_images("yolo", tmp_path)


def test_voc_reads_all_split_lists_and_accepts_zero_size(tmp_path, write_file, write_image):
    for part in "AB":
        write_file(f"{part}/ImageSets/Main/train.txt", "1\r\n")
        for name in "12":
            write_image(f"{part}/JPEGImages/{name}.jpg")
            objects = ("person", 0, *BOX[0]), ("person", 1, 1, 2, 3, 4), ("dog", 1, 5, 5, 9, 9)
            write_file(f"{part}/Annotations/{name}.xml", make_voc_xml(*objects, size=(0, 0)))
    labelled = read_labelled_images("voc", tmp_path, classes={"person": "head"}, split="train")
    assert [labelled_image.path for labelled_image in labelled] == [
        tmp_path / p / "JPEGImages/1.jpg" for p in "AB"
    ]
    assert get_box_lists(labelled[1]) == [BOX, None, [[1, 2, 3, 4]]]


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_boxes_follow_exif_orientation(orientation, suffix, tmp_path, write_file, write_image):
    image = Image.new("L", (200, 100))
    image.paste(255, (16, 8, 48, 24))
    path = write_image(f"a.{suffix}", orientation, image)
    x, y, width, height = cv2.boundingRect(np.uint8(cv2.imread(path)[..., 0] > 128))
    displayed_box = [x, y, x + width, y + height]
    for box, size in (((16, 8, 48, 24), (200, 100)), (displayed_box, (100, 200))):
        write_file("a.xml", make_voc_xml(("head", 0, *box), size=size))
        assert get_box_lists(*read_labelled_images("voc", tmp_path))[0] == [displayed_box]


def test_size_mismatch_and_corrupt_image_are_rejected(tmp_path, write_file, write_image):
    write_image("a.jpg")
    write_file("a.xml", make_voc_xml(("head", 0, *BOX[0]), size=(400, 200)))
    with pytest.raises(UserError, match=r"for 400x200 pixels, but a\.jpg is 200x100"):
        read_labelled_images("voc", tmp_path)
    write_file("a.jpg", "<html>Not found</html>")
    with pytest.raises(UserError, match=r"a\.jpg cannot be read as an image"):
        read_labelled_images("voc", tmp_path)


@pytest.mark.parametrize("name", ["annotations/instances_val.json", "val/_annotations.coco.json"])
def test_coco_ignores_crowds_of_people_only(name, tmp_path, write_file, write_image):
    write_image("train/a.jpg")
    path = write_image("val/a.jpg")
    rows = [(1, 0, [80, 40, 40, 20]), (1, 1, [0, 0, 9, 9]), (2, 1, [5, 5, 9, 9])]
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 1, "name": "person"}, {"id": 2, "name": "sheep"}],
        "annotations": [
            {"image_id": 1, "category_id": category, "iscrowd": crowd, "bbox": box}
            for category, crowd, box in rows
        ],
    }
    write_file(name, json.dumps(document))
    (labelled,) = read_labelled_images("coco", tmp_path, split="val")
    assert (labelled.path, get_box_lists(labelled)) == (path, [None, BOX, [[0, 0, 9, 9]]])


def test_crowdhuman_ignores_masks_and_flagged_boxes(tmp_path, write_file, write_image):
    write_image("Images/273,ab.jpg")
    person = {"tag": "person", "hbox": [1, 1, 2, 2], "fbox": [0, 0, 9, 9], "vbox": [0, 0, 5, 5]}
    people = [
        person,
        {**person, "head_attr": {"ignore": 1}},
        {**person, "extra": {"ignore": 1}},
        {**person, "tag": "mask"},
    ]
    write_file("annotation_val.odgt", json.dumps({"ID": "273,ab", "gtboxes": people}))
    head, body = [1, 1, 3, 3], [0, 0, 9, 9]
    labelled = read_labelled_images("crowdhuman", tmp_path, split="val")
    assert get_box_lists(*labelled) == [[head], [body, body], [head, body, body]]
    visible = read_labelled_images("crowdhuman", tmp_path, classes={"vbox": "body"})
    assert get_box_lists(*visible)[:2] == [None, [[0, 0, 5, 5]] * 2]


def test_widerperson_ignores_crowds_and_checks_its_count(tmp_path, write_file, write_image):
    write_image("Images/000040.jpg")
    write_file("val.txt", "000040")
    write_file("Annotations/000040.jpg.txt", "2\n3 80 40 120 60\n5 0 0 9 9")
    assert get_box_lists(*read_labelled_images("widerperson", tmp_path, split="val")) == [
        None,
        BOX,
        [[0, 0, 9, 9]],
    ]
    write_file("Annotations/000040.jpg.txt", "2\n3 80 40 120 60")
    with pytest.raises(UserError, match="line 1: it declares 2 boxes, but 1 follow"):
        read_labelled_images("widerperson", tmp_path)


@pytest.mark.parametrize(
    ("trailing_fields", "bodies", "ignored"),
    [
        ("1,1,0.25", BOX, []),
        ("1,1,0.24", [], BOX),
        ("0,1,1", [], BOX),
        ("0,8,1", [], BOX),  # A distractor.
        ("0,3,1", [], []),  # A car.
        ("1,3,0.1,0", BOX, []),  # World coordinates.
    ],
)
def test_mot_row_flags_select_body_or_ignore(
    trailing_fields, bodies, ignored, tmp_path, write_file, write_image
):
    write_image("train/S/img1/000001.jpg")
    write_image("train/S/img1/000002.jpg")
    write_file("train/S/gt/gt.txt", f"2,1,80,40,40,20,{trailing_fields}")
    labelled = read_labelled_images("mot", tmp_path, split="train")
    assert [get_box_lists(labelled_image) for labelled_image in labelled] == [
        [None, [], []],
        [None, bodies, ignored],
    ]


def test_mot_reads_cvat_class_list(tmp_path, write_file, write_image):
    write_image("img1/frame_000000.png")
    write_file("gt/labels.txt", "trolley\nhead")
    write_file("gt/gt.txt", "1,1,80,40,40,20,1,2,1.0\n1,2,0,0,9,9,1,1,1.0")
    assert get_box_lists(*read_labelled_images("mot", tmp_path)) == [BOX, None, []]


def test_head_points_load_from_matlab_and_json(tmp_path, write_file, write_image):
    points = np.array([[10.5, 20], [-1, 50]])
    record, info = np.zeros((1, 1), [("location", object)]), np.zeros((1, 1), object)
    record[0, 0], info[0, 0] = (points,), record
    for directory in "abc":
        write_image(f"{directory}/images/IMG_1.jpg")
    savemat(write_file("a/ground_truth/GT_IMG_1.mat", ""), {"image_info": info})
    savemat(write_file("b/IMG_1_ann.mat", ""), {"annPoints": points})
    write_file("c/labels.json", json.dumps({"IMG_1.jpg": {"points": points.tolist()}}))
    for split in "abc":
        labelled = read_labelled_images("points", tmp_path, split=split)
        assert get_box_lists(*labelled) == [[[10.5, 20, 10.5, 20], [0, 50, 0, 50]], None, []]


def test_empty_format_gives_empty_arrays_and_unlabelled_gives_none(tmp_path, write_image):
    write_image("deep/a.webp")
    assert get_box_lists(*read_labelled_images("empty", tmp_path)) == [[], [], []]
    assert get_box_lists(*read_labelled_images("unlabelled", tmp_path)) == [None, None, []]


def test_mot_accepts_spreadsheet_csv_and_rejects_empty_file(tmp_path, write_file, write_image):
    write_image("img1/1.jpg")
    write_file("gt/gt.txt", '"1";"1";"80";"40";"40";"20";;\n;;;;;;;\n')
    assert get_box_lists(*read_labelled_images("mot", tmp_path)) == [None, BOX, []]
    for text, message in (("1;1;80,5;40;40;20", "'80,5' is not a number"), ("", "has no rows")):
        write_file("gt/gt.txt", text)
        with pytest.raises(UserError, match=message):
            read_labelled_images("mot", tmp_path)


def test_points_format_classes_are_points_and_boxes(tmp_path, write_file, write_image):
    write_image("a.jpg")
    write_file("labels.json", json.dumps({"a.jpg": {"points": [[1, 2]], "boxes": BOX}}))
    assert get_box_lists(*read_labelled_images("points", tmp_path, classes={"boxes": "body"})) == [
        None,
        BOX,
        [],
    ]
    for classes, expected_message in [
        ({"person": "body"}, "its classes are: points, boxes"),
        ({"points": "body"}, "can only be a head"),
    ]:
        with pytest.raises(UserError, match=expected_message):
            read_labelled_images("points", tmp_path, classes=classes)


def test_jfif_and_avif_images_are_read(tmp_path, write_image):
    for name in ("a.jfif", "b.avif"):
        write_image(name)
    assert len(read_labelled_images("empty", tmp_path)) == 2
