"""The demo: a synthetic film of mannequins who pass three cameras, and a run of the real pipeline on it."""
