"""Checks for the operations that a store cannot do once it holds embeddings that the user supplied."""

from crosscam.errors import InputError
from crosscam.models.catalogue import ModelCard, is_supplied
from crosscam.store.history import History


def lacks_pictures(history: History) -> bool:
    """Says whether any of the store's tracks came as embeddings alone, with no pictures."""
    return not all(source.pictures for source in history.sources())


def require_network(history: History, purpose: str) -> None:
    """Raises InputError if the store's model is a supplied one, which cannot embed pictures for `purpose`."""
    if not is_supplied(history.fact("model")):
        return
    if lacks_pictures(history):
        raise InputError(f"this store was made from embeddings, and has no pictures or model, so it cannot {purpose}")
    raise InputError(
        f"this store was made from embeddings, and has no model for pictures, so it cannot {purpose}; "
        "`crosscam promote NAME` embeds its crops with one"
    )


def check_model_change(history: History, card: ModelCard) -> None:
    """Raises InputError if the card's model could not embed all of the stored tracks again."""
    in_use = history.fact("model_reference")
    if history.fact("model") in (None, card.name) or not history.count_tracks():
        return
    if card.supplied:
        raise InputError(f"{card.name} stands for supplied embeddings, and cannot embed the tracks of {in_use}")
    if lacks_pictures(history):
        raise InputError(
            f"this store has tracks with no pictures, which {card.reference} cannot embed again; "
            f"keep to {in_use}, or use a new --store"
        )
