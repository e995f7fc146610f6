"""Puts a live camera's packets on this machine's clock."""

JUMP_SECONDS = 1.0
BEHIND_SECONDS = 3.0
PATIENCE_SECONDS = 5.0
FASTEST_SLEW = 0.15


class ArrivalClock:
    """Times packets by combining the camera's timestamps with their arrival, and never later than they arrived.

    Timestamps give the spacing, which the network blurs. Arrival gives the time of day, which cameras get wrong.
    """

    def __init__(self, connected: float) -> None:
        self.jumps = 0
        self._time = self._arrival = connected
        self._behind_since: float | None = None
        self._stamp: float | None = None

    def time_of(self, stamp: float | None, arrival: float) -> float:
        """The time of the next packet, from the camera's timestamp in seconds, if it has one, and its arrival."""
        waited = max(0.0, arrival - self._arrival)
        if stamp is None:
            time = arrival
        elif self._stamp is None:
            time = self._time  # Connecting holds the first packets back, so their arrival says little.
        elif not (step := stamp - self._stamp):
            time = self._time + waited
        elif not -JUMP_SECONDS < step < waited + JUMP_SECONDS:
            self.jumps += 1
            time = self._time + waited
        else:
            # It runs slightly fast while it is behind the arrivals, to make up for a slow clock or a late start.
            time = self._time + step + max(0.0, step) * FASTEST_SLEW * min(1.0, max(0.0, arrival - self._time - step))
        if arrival - time < BEHIND_SECONDS:
            self._behind_since = None
        elif self._behind_since is None:
            self._behind_since = arrival
        elif arrival - self._behind_since > PATIENCE_SECONDS:  # Too long to be the burst after a stall.
            self.jumps += 1
            time = arrival
        self._time, self._arrival, self._stamp = min(time, arrival), arrival, stamp
        return self._time
