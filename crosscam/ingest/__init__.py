"""Turns sources into messages: finds recordings, places them in time and reads them, or reads live cameras."""
