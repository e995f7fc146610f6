"""What a store can no longer do once it holds embeddings that the user supplied. Each refusal is one line."""

from crosscam.errors import InputError
from crosscam.runtime.catalogue import ModelCard, is_supplied
from crosscam.store.history import History


def lacks_pictures(history: History) -> bool:
    """Whether any of the store's tracks came as embeddings alone."""
    return not all(source.pictures for source in history.sources())


def require_network(history: History, purpose: str) -> None:
    """Refuses work that embeds pictures, where the store's model is a supplied one."""
    if is_supplied(history.fact("model")):
        lack = "no pictures, and no model for them" if lacks_pictures(history) else "no model for pictures"
        raise InputError(
            f"this store was made from supplied embeddings and has {lack}, so it cannot {purpose}; "
            "use a new store, with --reid naming the model that made them"
        )


def check_model_change(history: History, card: ModelCard) -> None:
    """Refuses a model that could not embed all the stored tracks."""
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
