"""The `site` section, ignored regions, and the errors that name what uses a resource."""

TRIANGLE = [[0, 0], [0.5, 0], [0, 0.5]]
CAMERA = {
    "id": "lift",
    "name": "Lift lobby",
    "source": "rtsp://192.0.2.7/main",
    "ignore": [TRIANGLE],
    "lines": [{"id": "gate", "name": "Gate", "start": [0, 0.5], "end": [1, 0.5]}],
}


def test_site_keys_change_only_when_they_are_given(api, store):
    def get_site():
        site = api.GetSite()
        return site["id"], site["name"], site["timezone"], site["origin"]

    assert api.expect_error("UpdateSite", site={"name": "Mall"}).reason == "read_only"
    store.set_site("cameras: []")
    assert get_site() == ("mall", "", "Europe/London", "api")

    api.UpdateSite(site={"name": "Mall", "timezone": "asia/tokyo"})
    api.ApplySite(yaml=b"cameras: []")
    assert get_site() == ("mall", "Mall", "Asia/Tokyo", "api")
    assert api.expect_error("UpdateSite", site={"timezone": "Mars"}).fields == ["site.timezone"]

    store.set_site("site: {timezone: UTC}")
    assert get_site() == ("mall", "Mall", "UTC", "file")


def test_drawing_changes_ignored_regions_only_when_they_are_given(api):
    api.CreateCamera(camera=CAMERA)
    assert api.UpdateDrawing(camera_id="lift", drawing={})["ignore"] == [TRIANGLE]
    drawing = {"ignored_regions": {"polygons": []}}
    assert api.UpdateDrawing(camera_id="lift", drawing=drawing)["ignore"] == []


def test_removal_error_names_dependents(api):
    api.CreateCamera(camera=CAMERA)
    api.CreateSpace(
        space={"id": "car", "name": "Car 1", "doors": [{"camera": "lift", "line": "gate"}]}
    )
    api.CreateAlertRule(rule={"id": "down", "kind": "camera", "camera": "lift"})

    assert api.expect_error("DeleteCamera", camera_id="lift").detail == (
        "the camera 'Lift lobby' is used by the space 'Car 1' and the alert rule 'down'; "
        "edit or remove those first"
    )
    assert api.expect_error("UpdateDrawing", camera_id="lift", drawing={}).detail == (
        "the line 'Gate' is used by the space 'Car 1'; edit or remove that first"
    )
