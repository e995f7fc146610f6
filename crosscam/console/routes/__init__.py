"""The operations under /api. Their docstrings are their descriptions in OpenAPI."""
