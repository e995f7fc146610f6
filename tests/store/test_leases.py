"""The one kind of lease, which writers, trainers and the senders of runs all hold."""

from contextlib import closing

import pytest

from crosscam.errors import InputError
from crosscam.store import leases
from crosscam.store.leases import HeldError, Lease, holder
from crosscam.store.runs import ActiveRuns, lease_name
from tests.support.servers import wait_for


def test_a_lease_has_one_holder_until_it_is_closed(store):
    with closing(Lease(store.history, "job", "first")) as lease, pytest.raises(HeldError) as raised:
        assert lease.is_unbroken()
        Lease(store.history, "job", "second")
    assert (raised.value.role, holder(store.history, "job")) == ("first", None)


def test_a_lease_is_free_at_once_when_its_holders_connection_drops(store):
    with closing(Lease(store.history, "job", "dead")) as dead:
        store.history.redis.client_kill_filter(_type="pubsub")
        with closing(Lease(store.history, "job", "successor")):
            assert not dead.is_unbroken()
            dead.close()
            assert holder(store.history, "job") == "successor"


def test_a_lease_that_ran_out_is_taken_back_but_stays_broken(store, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 1)
    with closing(Lease(store.history, "job", "slow")) as lease:
        leases.revoke(store.history, "job")
        wait_for(lambda: holder(store.history, "job"), "the renewal")
        assert not lease.is_unbroken()


def test_a_stage_ends_a_run_and_tells_its_sender_why(store):
    with closing(Lease(store.history, lease_name("run"))) as lease:
        runs = ActiveRuns(store.history)
        assert ("run" in runs, "other" in runs, runs.failure("run")) == (True, False, None)
        runs.end("run", InputError("a.mp4: too large"))
        assert ("run" in runs, lease.is_unbroken()) == (False, False)
    failure = ActiveRuns(store.history).failure("run")
    assert (type(failure), str(failure)) == (InputError, "a.mp4: too large")
