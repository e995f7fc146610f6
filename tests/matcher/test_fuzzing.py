"""Damaged messages through the decoder and the matcher. CROSSCAM_FUZZ_ROUNDS=2000 makes a long run of it."""

import contextlib
import math
import os
import random

import msgspec
import numpy as np
import pytest

from crosscam import messages
from crosscam.client import Store
from crosscam.errors import InputError
from crosscam.matcher.erasure_plan import plan_erasure
from crosscam.messages import Command, TrackBatch, stable_id
from crosscam.store.packing import pack
from tests.support import crowd
from tests.support.stores import as_live, emptied, matcher_of

ODD_VALUES = {
    float: [math.nan, math.inf, -math.inf, 1e300, -1e9, 9e9, 0.0, 1.05, 1e-320],
    int: [-1, 0, 1, 2**31, 2**63 - 1, 2**64 - 1],
    str: [
        "",
        "../../x",
        "a\nb",
        "\0",
        "é" * 300,
        "b",
        "live",
        "crops",
        "video",
        stable_id(0),
        stable_id("live", stable_id(0)),
    ],
    bool: [True, False],
}


def sound_messages():
    noise = np.random.default_rng(0)

    def segment(person, second):
        crops = [crowd.crop(second + 0.5, crowd.embedding(person + 2 * (second > 3)), noise)]
        return crowd.filmed(person, second, second, second + 0.9, 500 * person, crops=crops, closed=second == 5)

    filmed = crowd.filmed_batches(*([segment(0, second), segment(1, second)] for second in range(6)))
    live = [msgspec.structs.replace(as_live(each), preview_time=each.time) for each in filmed]
    commands = [Command(action, action, (1, 2), (stable_id(0),)) for action in ("merge", "split", "confirm", "forget")]
    return [
        [*each[:4], *commands, *each[4:]] for each in (filmed, live, crowd.in_order(crowd.batches(crowd.corridor(2))))
    ]


def with_odd_values(value, chance):
    if isinstance(value, dict):
        return {name: with_odd_values(each, chance) for name, each in value.items()}
    if isinstance(value, list):
        return [
            with_odd_values(each, chance) for each in value for _ in range(chance.choices([0, 1, 2], [1, 40, 1])[0])
        ]
    if chance.random() > 0.025:
        return value
    if isinstance(value, bytes):
        return chance.choice([b"", bytes(len(value)), chance.randbytes(len(value)), value[::-1], value[:28] * 3])
    return chance.choice(ODD_VALUES.get(type(value), [None, "x", 1, 0.5]))


def damaged(message, chance):
    data = bytearray(messages.encode(message))
    if chance.random() < 0.25:
        data[chance.randrange(len(data))] = chance.randrange(256)
    elif chance.random() < 0.6:
        data[1:] = msgspec.msgpack.encode(with_odd_values(msgspec.msgpack.decode(data[1:]), chance))
    return bytes(data)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(int(os.environ.get("CROSSCAM_FUZZ_ROUNDS", "12"))))
def test_a_damaged_message_is_refused_or_leaves_a_sound_store(servers, seed, monkeypatch):
    monkeypatch.setattr("crosscam.matcher.commands.is_abandoned", lambda *_: False)
    chance, store = random.Random(seed), emptied(servers)
    history = store.history
    with matcher_of(store) as matcher:
        for sound in chance.choice(sound_messages()):
            if isinstance(sound, Command) and sound.action == "forget":
                sound = msgspec.structs.replace(sound, plan=pack(plan_erasure(history, 1)))
            data = damaged(sound, chance)
            with contextlib.suppress(InputError):
                if isinstance(message := messages.decode(data), TrackBatch):
                    matcher.handle(message)
                else:
                    history.redis.rpush(history.key("commands"), data)
            matcher.tick()
            matcher.serve_commands()
        matcher.finish()
    with matcher_of(store) as matcher:
        matcher.last_pass()
        matcher.commit()
    api = Store(store)
    identified = {each.id for each in api.sightings() if each.identity}
    assert {each.id for person in api.people().items for each in api.history(person.identity)} == identified
    assert int(history.fact("people")) == history.count_identities()
    assert all(period.visitors > 0 for period in api.traffic().items)
