import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crosscam import messages
from crosscam.errors import InputError
from crosscam.messages import Checkpoint, Codec, Command, Crop, Packet, Run, Segment, Source, TrackBatch, VideoChunk

text, data, count = st.text(max_size=8), st.binary(max_size=16), st.integers(0, 2**40)
time = st.floats(allow_nan=False)
runs = st.builds(Run, text, count)
sources = st.builds(Source, text, st.just("video"), text, text, text, time, text, st.none() | time)
checkpoints = st.none() | st.builds(Checkpoint, text, count, count, time, data)
packets = st.lists(st.builds(Packet, data, st.none() | time), max_size=3)
crops = st.lists(st.builds(Crop, time, data, st.booleans(), data), max_size=2)
segments = st.lists(st.builds(Segment, text, count, text, time, time, time, st.booleans(), crops), max_size=3)
any_message = st.one_of(
    st.builds(
        VideoChunk, runs, sources, count, time, st.builds(Codec, text, time), packets, st.booleans(), resume=checkpoints
    ),
    st.builds(TrackBatch, runs, sources, count, time, time, segments, checkpoint=checkpoints),
    st.builds(Command, text, st.just("split"), st.tuples(count), st.tuples(text, text)),
)


@given(any_message)
def test_a_message_survives_the_wire(message):
    assert messages.decode(messages.encode(message)) == message


@given(any_message, st.data())
def test_a_cut_message_is_refused(message, draw):
    encoded = messages.encode(message)
    with pytest.raises(InputError):
        messages.decode(encoded[: draw.draw(st.integers(0, len(encoded) - 1))])


@given(any_message, st.data())
def test_a_damaged_message_is_refused_or_still_a_message(message, draw):
    encoded = bytearray(messages.encode(message))
    encoded[draw.draw(st.integers(0, len(encoded) - 1))] = draw.draw(st.integers(0, 255))
    with contextlib.suppress(InputError):
        assert isinstance(messages.decode(bytes(encoded)), messages.Message)


def test_another_format_version_is_named():
    with pytest.raises(InputError, match="format version 9"):
        messages.decode(b"\x09" + messages.encode(Command("x", "undo"))[1:])
