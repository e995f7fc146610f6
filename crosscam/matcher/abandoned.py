"""Drops the commands whose sender has gone, so that none is carried out later, when nobody expects it any more."""

import contextlib
import logging
import time

from crosscam.messages import Command
from crosscam.store.history import History
from crosscam.store.leases import Lease, holder
from crosscam.store.records import AuditEntry, Changes, Reply
from crosscam.store.writer import Writer

log = logging.getLogger(__name__)


def waiting_for(history: History, command: Command) -> contextlib.closing[Lease]:
    """Takes the lease which shows that this process waits for the command."""
    return contextlib.closing(Lease(history, f"sender:{command.id}"))


def is_abandoned(history: History, command: Command) -> bool:
    return holder(history, f"sender:{command.id}") is None


def drop(command: Command, changes: Changes) -> Reply:
    """Logs that an abandoned command is not carried out. The reply is for a sender that was only frozen or cut off."""
    what = " ".join(map(str, (command.action, *command.identities)))
    detail = f"{what} was not carried out, because its sender had stopped waiting"
    log.warning("The command %s", detail)
    changes.audit.append(AuditEntry(time.time(), command.actor, command.via, "drop", command.identities, detail))
    return Reply(error=f"{detail}; ask again")


def drop_abandoned(history: History) -> None:
    """Drops the abandoned commands at the head of the queue. Raises BusyError if a matcher runs, which does that."""
    if (command := history.next_command()) and is_abandoned(history, command):
        with Writer(history) as writer:
            while (command := history.next_command()) and is_abandoned(history, command):
                changes = Changes()
                changes.replies[command] = drop(command, changes)
                writer.commit(history.fact("model") or "", changes)
