"""The detector and the embedders that the stages call. They take pictures, and return boxes or embeddings."""
