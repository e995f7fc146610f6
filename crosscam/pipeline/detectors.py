"""Loads the detector that a run uses."""

from crosscam.config import Site
from crosscam.detect import regions
from crosscam.engines.engine import Device
from crosscam.ingest import plan
from crosscam.runtime.detector import Detector
from crosscam.store.history import History
from crosscam.store.writer import Writer


def site_detector(site: Site, history: History, writer: Writer, device: Device) -> Detector:
    """The store remembers it, for later runs and for search."""
    detector = Detector(site.detector or history.fact("detector"), device)
    writer.set_facts({"detector": detector.card.name})
    return detector


def frame_sizes(cameras: list[list[plan.PlannedRecording]]) -> set[tuple[int, int]]:
    return {job.recording.footage.size for jobs in cameras for job in jobs if job.recording.footage}


def build_engines(detector: Detector, size: tuple[int, int]) -> None:
    """For whole frames and for windows, so that the first frame waits for neither."""
    detector.engine_for(*size)
    regions.serve(size, detector)
