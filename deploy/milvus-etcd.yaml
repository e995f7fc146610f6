# For the etcd inside Milvus, which otherwise keeps every revision until it is full and Milvus stops.
auto-compaction-mode: revision
auto-compaction-retention: "1000"
quota-backend-bytes: 4294967296
