from dataclasses import replace

import cv2
import numpy as np
import pytest

from crowdgauge.training.fixed_camera.clips import get_frame_index, sample_clip
from crowdgauge.training.fixed_camera.cutouts import extract_cutouts
from crowdgauge.training.fixed_camera.image_datasets import extract_key
from crowdgauge.training.fixed_camera.recipe import load_recipe
from crowdgauge.training.fixed_camera.samples import (
    BOX,
    HEAD,
    create_targets,
    decode_image,
    encode_image,
    read_shard,
    write_shard,
)
from crowdgauge.training.fixed_camera.viewpoints import add_backgrounds


def test_shard_round_trip_preserves_samples(tmp_path, person_sample, empty_sample):
    write_shard(tmp_path / "0.safetensors", [person_sample, empty_sample])
    person, empty = read_shard(tmp_path / "0.safetensors")
    assert (person.name, person.size, person.image) == ("person", (128, 96), person_sample.image)
    assert person.backgrounds == (empty.image,)
    np.testing.assert_array_equal(person.targets, person_sample.targets)
    assert empty.targets.shape == (0, 10)


def test_corrupt_image_is_rejected():
    with pytest.raises(ValueError, match="3 bytes"):
        decode_image(b"abc")


def test_key_matches_file_name_to_pseudo_label_name():
    assert extract_key(r"(\d+)", "7.png") == extract_key(r"(\d+)", "images2/hd007.jpg") == ("7",)
    assert extract_key(r"(\d+)", "cover.png") is None


def test_every_dataset_directory_belongs_to_a_listed_source():
    recipe = load_recipe()
    assert {d.directory.split("/")[0] for d in recipe.image_datasets} == recipe.sources.keys()


def test_only_whole_people_become_cutouts():
    whole, truncated = np.zeros((2, 200, 200), np.uint8)
    whole[20:140, 10:50] = truncated[80:, 100:140] = 1
    heads = create_targets(HEAD, np.float32([[20, 20, 40, 40], [110, 80, 130, 100]]))
    image, dataset = np.zeros((200, 200, 3), np.uint8), load_recipe().image_datasets[0]
    (cutout,) = extract_cutouts("a", image, heads, [whole, truncated], dataset)
    assert cutout.targets[:, BOX].tolist() == [[10, 0, 30, 20], [0, 0, 40, 120]]


def test_repeated_viewpoint_gets_median_background(empty_sample):
    rng = np.random.default_rng(0)
    scene, other_scene = rng.integers(0, 120, (2, 96, 128, 1), np.uint8).repeat(3, 3)
    images = [scene.copy() for _ in range(5)]
    for index, image in enumerate(images):
        image[8:16, index * 16 : index * 16 + 8] = 255
    samples = [replace(empty_sample, image=encode_image(i)) for i in (*images, other_scene)]
    *repeated, single = add_backgrounds(samples)
    assert all(decode_image(sample.backgrounds[0]).max() < 160 for sample in repeated)
    assert single.backgrounds == ()


def test_clip_is_sampled_in_bursts_with_backgrounds(tmp_path):
    path = tmp_path / "walk.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 5, (96, 32))
    for index in range(41):
        frame = np.zeros((32, 96, 3), np.uint8)
        frame[8:24, index * 2 : index * 2 + 8] = 255
        writer.write(frame)
    writer.release()
    samples = sample_clip(path, max_frame_count=20)
    assert [get_frame_index(sample) for sample in samples] == [*range(10, 20), *range(30, 40)]
    assert decode_image(samples[0].image).max() > 200
    assert decode_image(samples[0].backgrounds[0]).max() < 40


def test_missing_clip_is_rejected(tmp_path):
    with pytest.raises(ValueError, match="0 decodable frames"):
        sample_clip(tmp_path / "missing.mp4", 10)
