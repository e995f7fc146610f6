"""Sources to messages: finds the recordings, places them in time, and reads them."""
