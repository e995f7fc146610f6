"""The console's credentials."""

import unicodedata

from crosscam.client.base import Base, guarded, storable
from crosscam.errors import InputError, NotFoundError
from crosscam.store.credentials import ROLES, Credential, Credentials, Role

LONGEST_NAME = 100


def _spelled(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise InputError(f"a credential's name has 1 to {LONGEST_NAME} printable characters, unlike {name[:40]!r}")
    return name


class Access(Base):
    @guarded
    def grant(self, name: str, role: Role = "view") -> str:
        """Adds a credential and returns its token, which cannot be had again."""
        name = _spelled(name)
        if role not in ROLES:
            raise InputError(f"{role} is not a role; choose {', '.join(ROLES)}")
        if not (token := Credentials(self._history).add(name, role)):
            raise InputError(f"there is a credential called {name} already; `crosscam revoke` frees the name")
        self._log("grant", detail=f"{name}, to {role}")
        return token

    @guarded
    def revoke(self, name: str) -> None:
        """It stops working at once, also in a console that is running."""
        name = _spelled(name)
        if not Credentials(self._history).remove(name):
            raise NotFoundError(f"there is no credential called {name}; `crosscam credentials` lists them")
        self._log("revoke", detail=name)

    @guarded
    def credentials(self) -> list[Credential]:
        return Credentials(self._history).all()

    @guarded
    def credential_for(self, token: str) -> Credential | None:
        return Credentials(self._history).find(storable(token))
