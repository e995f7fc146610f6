"""Wraps Hugging Face's DETR and DINOv2 to give the outputs that Crosscam expects of a detector and an embedder."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import DetrForObjectDetection, Dinov2Model

PERSON = 1
SCORE_POWER = 6
"""Scores are raised to this power. The tracker trusts a box from 0.4, and DETR is that reliable from about 0.86."""
DINO_LAYERS = 6
"""Only the first six layers are used, because the later ones lose the colours that tell people apart."""
LOCAL: dict[str, Any] = {"local_files_only": True, "use_safetensors": True, "attn_implementation": "eager"}


class DetrPersons(nn.Module):
    """Maps pictures to (batch, 5, queries): box corners in pixels, and the score for "person"."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.detr = DetrForObjectDetection.from_pretrained(folder, **LOCAL)

    def forward(self, pictures: Tensor) -> Tensor:
        found = self._decode(pictures)
        x, y, width, height = self.detr.bbox_predictor(found).sigmoid().unbind(2)
        scores = self.detr.class_labels_classifier(found).softmax(2)[..., PERSON]
        rows, columns = pictures.shape[2:]
        left, right = (x - width / 2) * columns, (x + width / 2) * columns
        top, bottom = (y - height / 2) * rows, (y + height / 2) * rows
        return torch.stack([left, top, right, bottom, scores**SCORE_POWER], 1)

    def _decode(self, pictures: Tensor) -> Tensor:
        """Runs DETR's forward pass without its padding masks, which only batches of unequal pictures need."""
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


class DinoEmbedder(nn.Module):
    """Embeds a crop of 12x6 patches as the mean tokens of torso and legs. The border is left out, as mostly scenery."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.dino = Dinov2Model.from_pretrained(folder, **LOCAL)
        del self.dino.encoder.layer[DINO_LAYERS:]

    def forward(self, crops: Tensor) -> Tensor:
        patches = self.dino(crops).last_hidden_state[:, 1:].unflatten(1, (12, 6))
        return torch.cat([patches[:, rows, 1:5].mean((1, 2)) for rows in (slice(2, 6), slice(6, 10))], 1)
