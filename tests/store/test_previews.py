"""The console's live pictures, which go from detect to their viewers through Redis."""

from contextlib import closing

import pytest
import redis

from crosscam.messages import Preview
from crosscam.store import previews
from crosscam.store.previews import Overlay, PictureSender, View, Viewer
from tests.support.servers import PATIENCE_SECONDS, wait_for

BOXES = [("track", 1, (0.0, 0.0, 4.0, 9.0))]


@pytest.fixture
def ends(store, running):
    return running(closing(PictureSender(store.history))), running(closing(Viewer(store.history)))


def picture(moment):
    return Preview(moment, f"picture {moment}".encode(), 640, 360)


def watch(ends, camera):
    sender, viewer = ends
    viewer.latest(camera, 0)
    wait_for(lambda: sender.watches(camera), f"{camera} to be watched")


def test_a_picture_is_shown_with_the_boxes_of_its_own_time_whichever_comes_first(store, ends):
    (sender, viewer), camera = ends, "døør: [*]"
    watch(ends, camera)
    previews.publish(store.history, [Overlay(camera, 2, BOXES), Overlay("other", 2, [])])
    assert viewer.latest(camera, 0) is None
    sender.show(camera, picture(2))
    assert viewer.latest(camera, PATIENCE_SECONDS) == View(picture(2), BOXES)

    late = [*(previews._Picture(camera, picture(moment)) for moment in (4, 6, 8)), Overlay(camera, 6, [])]
    previews.publish(store.history, late)
    wait_for(lambda: viewer.latest(camera, 0) == View(picture(6), []), "the picture that the matcher has reached")


def test_only_the_cameras_that_are_asked_about_are_watched(ends, monkeypatch):
    monkeypatch.setattr(previews, "IDLE_CAMERAS", 2)
    sender, _ = ends
    for camera in "abca":
        watch(ends, camera)
    assert [sender.watches(camera) for camera in "abcd"] == [True, True, True, False]
    monkeypatch.setattr(previews, "IDLE_SECONDS", 0)
    wait_for(lambda: [sender.watches(camera) for camera in "abc"] == [True, False, True], "the idlest to be dropped")


def test_pictures_come_again_after_redis_has_failed(store, ends, monkeypatch):
    def refuse(*_):
        raise redis.ConnectionError

    sender, viewer = ends
    watch(ends, "a")
    with monkeypatch.context() as outage:
        outage.setattr(previews, "publish", refuse)
        store.history.redis.client_kill_filter(_type="pubsub")
        sender.show("a", picture(0))
        wait_for(lambda: not sender.watches("a"), "the sender to give up")
    watch(ends, "a")
    sender.show("a", picture(2))
    previews.publish(store.history, [Overlay("a", 2, BOXES)])
    assert viewer.latest("a", PATIENCE_SECONDS) == View(picture(2), BOXES)
