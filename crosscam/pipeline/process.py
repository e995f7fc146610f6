"""What surrounds a process that runs until it is stopped."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

from crosscam.config import Site
from crosscam.extras import extra
from crosscam.pipeline.supervisor import Crew
from crosscam.store.site_store import store_errors


@contextmanager
def long_running(site: Site, listen: str | None, stop: threading.Event | None = None) -> Iterator[Crew]:
    crew = Crew(stop)
    with ExitStack() as stack:
        if listen:
            with extra("metrics"):
                from crosscam.pipeline.monitoring import listening

            stack.enter_context(listening(listen, crew, site))
        with store_errors(), threadpool_limits(1), crew:
            yield crew
