"""`crosscam relink`: links a stored period afresh.

The plan is made from the stores by whoever asks, since that takes a while. The matcher then only has to apply it.
"""

import itertools
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec import Struct
from scipy.cluster.hierarchy import DisjointSet

from crosscam.errors import InputError
from crosscam.matcher.assembly import notes_of
from crosscam.matcher.association.afresh import link_afresh
from crosscam.matcher.association.ageing import KEPT_TRACKS, REVISION_SECONDS
from crosscam.matcher.association.gallery import Notes, Track
from crosscam.matcher.association.linker import Agenda, Linker
from crosscam.matcher.association.routes import RouteCounts
from crosscam.matcher.commanding import ANSWER_SECONDS, send
from crosscam.matcher.saved_state import restore_linker
from crosscam.messages import Command
from crosscam.results import Relinked
from crosscam.state import pack
from crosscam.store.files import DamagedError
from crosscam.store.history import History
from crosscam.store.records import Reasons, Reply, TrackRecord
from crosscam.store.site_store import SiteStore

MOST_TRACKS = 1_000_000
"""Planning takes about 4 kB of memory for each."""
KNOWN_ROUTES_WEIGHT = 0.5
"""The stored routes were counted on these same tracks, which will be counted again."""


class Move(Struct, array_like=True):
    """A track whose identity or reasons change. A negative identity stands for a new one."""

    track: str
    before: int | None
    after: int | None
    reasons: Reasons


class Plan(Struct):
    tracks: int
    """How many were linked afresh."""
    corrections: tuple[int, int]
    """The state of the store's corrections when the plan was made."""
    moves: list[Move] = []
    sizes: dict[int, int] = {}
    """The number of tracks that each identity had."""
    cameras: list[str] = []
    routes: RouteCounts | None = None
    """Counted on the new identities, if the plan covers the whole store."""


def make_plan(store: SiteStore, since: float, until: float) -> Plan:
    """Reads the stores and changes nothing."""
    history = store.history
    corrections, linker = history.corrections_version(), restore_linker(history, tracks=False)
    records = list(itertools.islice(history.tracks_between(since, until), MOST_TRACKS + 1))
    if len(records) > MOST_TRACKS:
        raise InputError(f"relink takes at most {MOST_TRACKS:,} tracks at a time; give it --since and --until")
    around, sizes = _other_tracks(history, records, since, until)
    vectors = _vectors(store, [*records, *around])
    corrected, watching = _corrected_identities(history), _live_from(history)

    def stays(record: TrackRecord) -> bool:
        unreadable = record.weight > 0 and record.id not in vectors
        return record.open or unreadable or record.identity in corrected or (record.live and record.end > watching)

    free = [record for record in records if not stays(record)]
    fixed = [record for record in (*filter(stays, records), *around) if record.identity]
    plan = Plan(len(free), corrections, sizes=sizes)
    if not free:
        return plan
    tracks = [Track(record, _notes(store, record, finalised=own is fixed)) for own in (free, fixed) for record in own]
    linker = _with_same_knowledge(linker, len(free))
    linked = link_afresh(linker, tracks, [vectors.get(track.record.id) for track in tracks])
    numbers = _kept_numbers(zip(free, linked, strict=False), {record.identity or 0 for record in fixed})
    for old, track in zip(free, linked, strict=False):
        new = track.record
        new.identity, new.runner_up = numbers.get(new.identity or 0), numbers.get(new.runner_up or 0)
        if new.identity != old.identity or abs((new.probability or 0) - (old.probability or 0)) > 0.03:
            reasons = Reasons(**{name: getattr(new, name) for name in Reasons.__struct_fields__})
            plan.moves.append(Move(old.id, old.identity, new.identity, reasons))
    if len(records) == history.count_tracks() and not any(record.live for record in records):
        rows = linker.gallery.rows_for([track.record for track in linked if track.record.identity])
        plan.cameras, plan.routes = (
            linker.gallery.cameras,
            RouteCounts.of(rows, np.ones(len(rows), bool)) if len(rows) else None,
        )
    return plan


def relink(store: SiteStore, since: float, until: float, actor: str, via: str) -> Relinked:
    """Makes the plan, and has the site's matcher apply it."""
    before, plan = store.history.count_identities(), make_plan(store, since, until)
    command = Command(uuid.uuid4().hex, "relink", actor=actor, via=via, plan=pack(plan))
    reply = send(store, command, ANSWER_SECONDS + len(plan.moves) / 1000)
    return Relinked(reply.tracks, reply.moved, before, store.history.count_identities())


def _other_tracks(
    history: History, records: list[TrackRecord], since: float, until: float
) -> tuple[list[TrackRecord], dict[int, int]]:
    """The same identities' nearest tracks before and after the period, and how many tracks each identity has."""
    inside = Counter(record.identity for record in records if record.identity)
    sizes, around = history.count_tracks_of(inside), []
    for identity in (each for each in inside if sizes[each] > inside[each]):
        tracks = history.tracks_of(identity)
        around += [track for track in tracks if track.end < since][-KEPT_TRACKS:]
        around += [track for track in tracks if track.start > until][:KEPT_TRACKS]
    return around, sizes


def _vectors(store: SiteStore, records: list[TrackRecord]) -> dict[str, np.ndarray]:
    model, wanted = store.history.fact("model") or "", [record.id for record in records if record.weight]
    if wanted and not (store.history.fact("indexed") and store.vectors.exists(model)):
        raise InputError("Milvus lacks this store's vectors; repeat the store's last `crosscam run` to rebuild them")
    return store.vectors.get(model, wanted) if wanted else {}


def _corrected_identities(history: History) -> set[int | None]:
    """Those that an operator has decided on. Their tracks stay, and no two of them merge."""
    named = (each for done in history.standing_corrections() for each in (done.identity, *done.origins))
    return set(history.resolve_all(named).values()) - {None}


def _live_from(history: History) -> float:
    """Live tracks that ended after this time are still being revised by their own matcher."""
    running = [state.time for state in history.camera_states().values() if state.kind == "live"]
    return max(running) - REVISION_SECONDS if running and history.has_writer() else np.inf


def _notes(store: SiteStore, record: TrackRecord, *, finalised: bool) -> Notes:
    try:
        segments = store.segments(record.id) if record.name is None else []
    except DamagedError:  # Appearance and timing still place it.
        segments = []
    return notes_of(record, segments, finalised=finalised)


def _with_same_knowledge(stored: Linker, tracks: int) -> Linker:
    """A linker with an empty gallery that starts from what the site has learned."""
    linker = stored.emptied(stored.gallery.appearance, Agenda(learn_after=min(tracks, 1000)))
    linker.learned.finalised_routes = linker.learned.routes.plus(RouteCounts(), KNOWN_ROUTES_WEIGHT)
    return linker


def _kept_numbers(tracks: Iterable[tuple[TrackRecord, Track]], fixed: set[int]) -> dict[int, int]:
    """For each new identity, its number. An old number follows most of its tracks, and the oldest of several stays."""
    numbers, went, found = {each: each for each in fixed}, defaultdict[int, Counter[int]](Counter), set()
    for old, new in tracks:
        if identity := new.record.identity:
            found.add(identity)
            if old.identity and old.identity not in fixed:
                went[old.identity][identity] += 1
    for number in sorted(went):
        numbers.setdefault(went[number].most_common(1)[0][0], number)
    return {each: -each for each in found} | numbers


def apply_plan(plan: Plan, linker: Linker, history: History) -> Reply:
    """Leaves out the identities that have changed since the plan was made, and all that exchange tracks with them."""
    if plan.corrections != history.corrections_version():
        raise InputError("a correction was made while relinking; run `crosscam relink` again")
    gallery, stored = (
        linker.gallery,
        {record.id: record for record in history.tracks(move.track for move in plan.moves)},
    )
    involved = {each for move in plan.moves for each in (move.before, move.after) if each}
    sizes, connected = history.count_tracks_of(involved & plan.sizes.keys()), DisjointSet(involved)
    outdated = {each for each, size in sizes.items() if size != plan.sizes[each]}
    for move in plan.moves:
        if move.before and move.after:
            connected.merge(move.before, move.after)
        if move.track not in stored or stored[move.track].identity != move.before:
            outdated.add(move.before or move.after or 0)
    outdated = {connected[each] for each in outdated if each}
    moves = [
        move
        for move in plan.moves
        if (move.before or move.after) and connected[move.before or move.after] not in outdated
    ]

    numbers = {
        each: linker.new_identity()
        for each in sorted({move.after for move in moves if move.after and move.after < 0}, reverse=True)
    }
    went, changed, moved = defaultdict[int, Counter[int | None]](Counter), set(), 0
    for move in moves:
        track = gallery.get(move.track)
        record, identity = track.record if track else stored[move.track], numbers.get(move.after, move.after)
        record.take_reasons(move.reasons)
        record.runner_up = numbers.get(record.runner_up, record.runner_up if (record.runner_up or 0) > 0 else None)
        linker.changes.tracks[record.id] = record
        if identity != move.before:
            linker.assign(record, identity, is_new=identity != move.after and identity not in changed)
            changed |= {move.before, identity}
            moved += 1
            went[move.before or 0][identity] += 1
            sizes[identity or 0] = sizes.get(identity or 0, 0) + 1
        if track:
            gallery.update(track)
    for identity, successors in sorted(went.items()):
        if identity and sizes[identity] == successors.total():
            linker.retire(identity, next((each for each, _ in successors.most_common() if each), None))
    _bring_gallery_in_line(plan, linker, changed, whole=not outdated)
    return Reply(tracks=plan.tracks, moved=moved)


def _bring_gallery_in_line(plan: Plan, linker: Linker, changed: set[int | None], *, whole: bool) -> None:
    """A changed identity may now have evicted tracks, so those in the gallery must not move without them."""
    gallery = linker.gallery
    same_site = whole and plan.cameras == gallery.cameras[: len(plan.cameras)]
    for track in list(gallery.tracks.values()):
        if track.record.identity and track.record.identity in changed:
            linker.finalise(track)
    if plan.routes and same_site:
        linker.replace_routes(plan.routes)
