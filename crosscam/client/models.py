"""The embedders that a store has had."""

import os

from crosscam.client.base import Base, guarded
from crosscam.results import ModelVersion
from crosscam.store.versions import Versions


class Models(Base):
    @guarded
    def versions(self) -> list[ModelVersion]:
        """The models that the store has used or been offered, oldest first."""
        versions, in_use = Versions(self._history), self._history.fact("model")
        wanted = versions.wanted()
        return [ModelVersion.of(each, in_use, wanted.model if wanted else None) for each in versions.all()]

    @guarded
    def promote(self, version: int | str | os.PathLike[str]) -> ModelVersion:
        """Changes to a version, or to anything that `--reid` takes. A running matcher does so in the background."""
        from crosscam.pipeline.promotion import promote

        return promote(self._store, version if isinstance(version, int) else os.fspath(version))

    @guarded
    def roll_back(self) -> ModelVersion:
        """Takes back the latest promotion."""
        from crosscam.pipeline.promotion import roll_back

        return roll_back(self._store)
