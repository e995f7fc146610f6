"""The scorer is `crosscam.scoring`, since the demo uses it too."""

from crosscam.scoring import MATCH_IOU, Row, _corners, read_csv, score

__all__ = ["MATCH_IOU", "Row", "_corners", "read_csv", "score"]
