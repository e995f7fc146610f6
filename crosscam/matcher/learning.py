"""What the matcher has learned about its site, and how each revision adds to it."""

from collections.abc import Mapping

import numpy as np
from msgspec import Struct, field

from crosscam.matcher.calibration import Calibration, reliability
from crosscam.matcher.evidence import Evidence
from crosscam.matcher.memory import NOBODY, Memory
from crosscam.matcher.routes import RouteCounts
from crosscam.state import unpack

ROUTE_HALF_LIFE_TRACKS = 50_000


class Learned(Struct):
    calibration: Calibration = field(default_factory=Calibration)
    settled_routes: RouteCounts = field(default_factory=RouteCounts)
    recent_routes: RouteCounts = field(default_factory=RouteCounts)
    """Counted anew at each revision, so that a link taken back is unlearned."""
    people: int = 0
    """The identities in memory at the last revision."""

    @classmethod
    def restored(cls, state: Mapping[str, bytes]) -> "Learned":
        """From a model's stored state. A new site has learned nothing."""
        return unpack(state["site"], cls) if "site" in state else cls()

    @property
    def routes(self) -> RouteCounts:
        return self.settled_routes.plus(self.recent_routes)

    def learn(self, memory: Memory, evidence: Evidence, settling: np.ndarray) -> None:
        """From a revision's result. `settling` marks the rows that will not be revised again."""
        identities = memory.table["identity"]
        own = identities[evidence.slots]
        identified = (identities != NOBODY)[:, None] & (own != NOBODY)
        same = identified & (identities[:, None] == own)
        # Each pair counts once: with the row's track if the column's is settled, else with the newer of the two.
        final = evidence.columns["settled"].copy()
        newer = evidence.columns["serial"][:, None] < evidence.rows["serial"]
        once = final[:, None] | newer
        self._calibrate(memory, evidence, once & same, once & identified & ~same)
        self.calibration.newcomers = (len(memory.members) + 1) / (int(np.count_nonzero(identities != NOBODY)) + 2)
        self.people = len(memory.members)

        counted = once & identified & evidence.timed & ~evidence.columns["recalled"][:, None]
        final[evidence.slots[settling]] = True
        lasting = counted & final[:, None] & settling
        names, cameras = list(memory.cameras), (evidence.columns["camera"], evidence.rows["camera"])
        self.recent_routes = RouteCounts.of(names, *cameras, evidence.bins, counted & ~lasting, same, ~settling)
        if settling.any():
            settled = RouteCounts.of(names, *cameras, evidence.bins, lasting, same, settling)
            self.settled_routes = self.settled_routes.plus(settled, 0.5 ** (settling.sum() / ROUTE_HALF_LIFE_TRACKS))

    def _calibrate(self, memory: Memory, evidence: Evidence, linked: np.ndarray, unlinked: np.ndarray) -> None:
        clear = (evidence.columns["weight"] >= 1)[:, None] & (evidence.rows["weight"] >= 1)
        similarity, together = evidence.similarity, evidence.together & unlinked
        samples = (similarity[clear & pairs] for pairs in (linked, together, unlinked & ~together))
        self.calibration.learn(_halves(memory, evidence.slots), *samples)
        if (judged := evidence.raw_commonness[evidence.rows["weight"] >= 1]).size:
            self.calibration.usual_commonness = float(judged.mean())


def _halves(memory: Memory, slots: np.ndarray) -> np.ndarray:
    tracks = [track for slot in slots if (track := memory.tracks[slot]).halves is not None]
    if not tracks:
        return np.zeros(0)
    biases = np.array([memory.appearance.bias(track.record.camera) for track in tracks])
    centred = np.array([track.halves for track in tracks]) - biases[:, None]
    looks = memory.appearance.looks(centred.reshape(2 * len(tracks), -1))
    return (looks[::2] * looks[1::2]).sum(axis=1) / reliability(np.array([track.record.weight / 2 for track in tracks]))


def learn_appearance(memory: Memory) -> None:
    seen = (track for track in memory.tracks if track.vector is not None and not track.recalled)
    tracks = [track for track in seen if track.record.identity and track.record.weight >= 1]
    if not tracks:
        return
    tracks.sort(key=lambda track: track.record.serial)
    people = np.array([track.record.identity for track in tracks])
    cameras = np.array([track.record.camera for track in tracks])
    memory.appearance.learn_biases(np.array([track.vector for track in tracks]), people, cameras)
    memory.appearance.learn_whitening(np.array([memory.centred(track) for track in tracks]), people)
    memory.refresh_looks()
