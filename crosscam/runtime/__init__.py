"""The detector and the embedders as the stages call them: pictures in, boxes or embeddings out."""
