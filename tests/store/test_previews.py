"""The console's live previews, which go from detect to their receivers through Redis."""

from contextlib import closing

import pytest
import redis

from crosscam.messages import Preview
from crosscam.store import previews
from crosscam.store.previews import AnnotatedPreview, Overlay, PreviewReceiver, PreviewSender
from tests.support.servers import PATIENCE_SECONDS, wait_for

BOXES = [("track", 1, (0.0, 0.0, 4.0, 9.0))]


@pytest.fixture
def ends(store, running):
    return running(closing(PreviewSender(store.history))), running(closing(PreviewReceiver(store.history)))


def preview(moment):
    return Preview(moment, f"preview {moment}".encode(), 640, 360)


def watch(ends, camera):
    sender, receiver = ends
    receiver.latest(camera, 0)
    wait_for(lambda: sender.watches(camera), f"{camera} to be watched")


def test_a_preview_is_shown_with_the_boxes_of_its_own_time_whichever_comes_first(store, ends):
    (sender, receiver), camera = ends, "døør: [*]"
    watch(ends, camera)
    previews.publish(store.history, [Overlay(camera, 2, BOXES), Overlay("other", 2, [])])
    assert receiver.latest(camera, 0) is None
    sender.show(camera, preview(2))
    assert receiver.latest(camera, PATIENCE_SECONDS) == AnnotatedPreview(preview(2), BOXES)

    late = [*(previews._PreviewMessage(camera, preview(moment)) for moment in (4, 6, 8)), Overlay(camera, 6, [])]
    previews.publish(store.history, late)
    wait_for(
        lambda: receiver.latest(camera, 0) == AnnotatedPreview(preview(6), []),
        "the preview that the matcher has reached",
    )


def test_only_the_cameras_that_are_asked_about_are_watched(ends, monkeypatch):
    monkeypatch.setattr(previews, "IDLE_CAMERAS", 2)
    sender, _ = ends
    for camera in "abca":
        watch(ends, camera)
    assert [sender.watches(camera) for camera in "abcd"] == [True, True, True, False]
    monkeypatch.setattr(previews, "IDLE_SECONDS", 0)
    wait_for(lambda: [sender.watches(camera) for camera in "abc"] == [True, False, True], "the idlest to be dropped")


def test_previews_come_again_after_redis_has_failed(store, ends, monkeypatch):
    def refuse(*_):
        raise redis.ConnectionError

    sender, receiver = ends
    watch(ends, "a")
    with monkeypatch.context() as outage:
        outage.setattr(previews, "publish", refuse)
        store.history.redis.client_kill_filter(_type="pubsub")
        sender.show("a", preview(0))
        wait_for(lambda: not sender.watches("a"), "the sender to give up")
    watch(ends, "a")
    sender.show("a", preview(2))
    previews.publish(store.history, [Overlay("a", 2, BOXES)])
    assert receiver.latest("a", PATIENCE_SECONDS) == AnnotatedPreview(preview(2), BOXES)
