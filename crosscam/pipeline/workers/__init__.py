"""A worker for each stage: the loop that takes its messages from the bus and commits what it has done."""
