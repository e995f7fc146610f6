"""Where results are kept: history in Redis, vectors in Milvus, crops and trajectories in files."""

DEFAULT_STORE = "crosscam-store"
