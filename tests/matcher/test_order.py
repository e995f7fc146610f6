"""The order in which a run's batches reach the matcher."""

import copy
import math

from hypothesis import given
from hypothesis import strategies as st

from crosscam.matcher.order import RunOrder
from crosscam.messages import Run, Source, TrackBatch
from crosscam.store.records import RunState


def stream(camera, times):
    source = Source(camera, "crops", camera, "", "site", 0, camera)
    watermarks = [*times[1:], math.inf]
    return [TrackBatch(Run("run", 0), source, 1, *pair) for pair in zip(times, watermarks, strict=True)]


@given(
    st.lists(st.sets(st.integers(0, 20), min_size=1).map(sorted), min_size=1, max_size=6),
    st.randoms(),
    st.integers(0, 40),
)
def test_batches_leave_in_order_as_soon_as_no_camera_can_send_an_earlier_one(times, random, restart):
    streams = {f"c{number}": stream(f"c{number}", own) for number, own in enumerate(times)}
    expected = sorted((each for own in streams.values() for each in own), key=lambda b: (b.time, b.source.camera))
    order, left, arrived = RunOrder(RunState(len(streams))), [], 0
    watermarks = dict.fromkeys(streams, -math.inf)
    while unsent := [camera for camera, own in streams.items() if own]:
        assert not order.finished
        if arrived == restart:
            waiting, order = sorted(order.waiting, key=expected.index), RunOrder(copy.deepcopy(order.state))
            for batch in waiting:
                order.add(batch)
        batch, arrived = streams[random.choice(unsent)].pop(0), arrived + 1
        order.add(batch)
        left += order.ready()
        watermarks[batch.source.camera] = batch.watermark
        assert left == [each for each in expected if each.time < min(watermarks.values())]
    assert order.finished
