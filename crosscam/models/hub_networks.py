"""Hugging Face's DETR and DINOv2, cut to what Crosscam takes from a detector and from an embedder."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DetrForObjectDetection, Dinov2Model

PERSON = 1
SCORE_POWER = 6
"""The tracker is sure of a box from 0.4, which suits YOLO. DETR earns that from about 0.86."""
DINO_LAYERS = 6
"""The later six drop the colours that tell people apart."""
LOCAL: dict[str, Any] = {"local_files_only": True, "use_safetensors": True, "attn_implementation": "eager"}


class DetrPersons(nn.Module):
    """Pictures to (batch, 5, queries): corners in pixels, and the score of the class "person"."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained(folder, **LOCAL)

    def forward(self, pictures: Tensor) -> Tensor:
        found = self._answers(pictures)
        x, y, width, height = self.detr.bbox_predictor(found).sigmoid().unbind(2)
        scores = self.detr.class_labels_classifier(found).softmax(2)[..., PERSON]
        rows, columns = pictures.shape[2:]
        corners = (
            (x - width / 2) * columns,
            (y - height / 2) * rows,
            (x + width / 2) * columns,
            (y + height / 2) * rows,
        )
        return torch.stack([*corners, scores**SCORE_POWER], 1)

    def _answers(self, pictures: Tensor) -> Tensor:
        """DETR's own forward pass without its masks, which are for batches of unequal pictures."""
        model: Any = self.detr.model
        features = model.input_projection(model.backbone.model(pictures)[-1])
        places = model.position_embedding(features.shape, features.device, features.dtype).flatten(2).transpose(1, 2)
        seen = model.encoder(inputs_embeds=features.flatten(2).transpose(1, 2), spatial_position_embeddings=places)
        queries = model.query_position_embeddings.weight[None]
        return model.decoder(
            inputs_embeds=torch.zeros_like(queries),
            spatial_position_embeddings=places,
            object_queries_position_embeddings=queries,
            encoder_hidden_states=seen.last_hidden_state,
        ).last_hidden_state


class DinoClothes(nn.Module):
    """Crops of 12 by 6 patches to the mean token of the trunk, and that of the legs. The rim is mostly scenery."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.dino = Dinov2Model.from_pretrained(folder, **LOCAL)
        del self.dino.encoder.layer[DINO_LAYERS:]

    def forward(self, crops: Tensor) -> Tensor:
        patches = self.dino(crops).last_hidden_state[:, 1:].unflatten(1, (12, 6))
        return torch.cat([patches[:, rows, 1:5].mean((1, 2)) for rows in (slice(2, 6), slice(6, 10))], 1)
