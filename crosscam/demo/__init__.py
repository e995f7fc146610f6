"""A made-up film of mannequins who pass three cameras, and the real pipeline run on it."""
