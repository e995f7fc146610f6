"""Video to tracks: decodes, detects a few times a second, follows people, and picks the crops worth embedding."""
