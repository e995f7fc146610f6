"""Where results are kept: history in Redis, vectors in Milvus, crops and box trails in files."""

DEFAULT_STORE = "crosscam-store"
