"""The certificates that a site trusts its cameras by: one SHA-256 fingerprint for each HOST:PORT."""

import logging

from crosscam.store.history import HistoryPart

log = logging.getLogger(__name__)


class Certificates(HistoryPart):
    def trusted(self, server: str) -> str | None:
        found = self._redis.hget(self._key("certificates"), server)
        return found.decode() if found else None

    def trust_if_first(self, server: str, fingerprint: str) -> str | None:
        """Returns the fingerprint that was trusted already. If there was none, this one is from now on."""
        if not self._redis.hsetnx(self._key("certificates"), server, fingerprint):
            return self.trusted(server)
        log.info("%s: trusting its first certificate, whose SHA-256 is %s", server, fingerprint)
        return None

    def trust(self, server: str, fingerprint: str) -> None:
        self._redis.hset(self._key("certificates"), server, fingerprint)
