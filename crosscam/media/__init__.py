"""Video, pictures, boxes and trajectories, with no model and no store."""
