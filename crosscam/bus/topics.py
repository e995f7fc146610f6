"""A site's Kafka topics, and how long each keeps its messages."""

from dataclasses import dataclass

from crosscam.config import Site

VIDEO_SECONDS = 3600
"""Video is not masked yet, so it is kept briefly."""
TRACK_SECONDS = 24 * 3600
SEGMENTS = 6
"""Kafka deletes whole segments, so a message outlives retention.ms by up to segment.ms."""


@dataclass(frozen=True)
class Lane:
    """The topics between the stages. Replays have their own, so that live cameras never queue behind them."""

    prefix: str
    live: bool

    @property
    def video(self) -> str:
        return f"{self.prefix}.video"

    @property
    def tracks(self) -> str:
        return f"{self.prefix}.tracks"

    @property
    def embeddings(self) -> str:
        return f"{self.prefix}.embeddings"


@dataclass(frozen=True)
class Topics:
    site: Site
    lanes: tuple[Lane, ...]
    shared: bool
    """Read by services in consumer groups. Otherwise one process has them to itself, for one run."""

    @classmethod
    def of_services(cls, site: Site) -> "Topics":
        return cls(site, (Lane(f"crosscam.{site.name}.live", True), Lane(f"crosscam.{site.name}.replay", False)), True)

    @classmethod
    def of_run(cls, site: Site, run: str, *, live: bool) -> "Topics":
        return cls(site, (Lane(f"crosscam.{site.name}.run-{run}", live),), False)

    @property
    def dead(self) -> str:
        return f"crosscam.{self.site.name}.dead"

    @property
    def cameras(self) -> str:
        """Always empty. Its partitions are what the copies of ingest share out."""
        return f"crosscam.{self.site.name}.cameras"

    def lane(self, *, live: bool) -> Lane:
        return next(lane for lane in self.lanes if lane.live == live)

    def layout(self) -> dict[str, tuple[int, dict[str, str]]]:
        """Each topic's number of partitions and its settings."""
        many = self.site.kafka.partitions if self.shared else 1
        brief, longer = self._kept_for(VIDEO_SECONDS), self._kept_for(TRACK_SECONDS)
        layout = {self.dead: (1, brief), self.cameras: (many, brief)} if self.shared else {}
        for lane in self.lanes:
            layout |= {lane.video: (many, brief), lane.tracks: (many, longer), lane.embeddings: (many, longer)}
        return layout

    def _kept_for(self, most: float) -> dict[str, str]:
        milliseconds = int(1000 * min(most, self.site.retention.total_seconds() if self.site.retention else most))
        segment = max(1, milliseconds // SEGMENTS)
        return {
            "cleanup.policy": "delete",
            "retention.ms": str(max(1, milliseconds - segment)),
            "segment.ms": str(segment),
        }
