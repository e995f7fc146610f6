import time

from crosscam.media.pictures import encode_crop
from crosscam.messages import LIVE_RUN, Crop, TrackBatch
from crosscam.models.catalogue import DEFAULT_EMBEDDER, embedder_card
from crosscam.reid_worker.stage import ReidStage
from crosscam.runtime.embedder import Embedder
from tests.support import crowd, film


def test_a_late_worker_embeds_fewer_live_crops_and_every_recorded_one(models):
    crops = [Crop(0, encode_crop(film.person("dark")))]
    segments = [crowd.filmed(number, number, 0, 1, 0, crops=crops) for number in (0, 50)]
    sent = [0.0, time.time() + 3600, time.time() - 11, time.time() - 3600]
    stage = ReidStage(Embedder(embedder_card(DEFAULT_EMBEDDER)))
    done = stage.handle([TrackBatch(LIVE_RUN, crowd.source("a"), 1, 0, 0, segments, sent=each) for each in sent])
    assert [sum(len(each.crops) for each in batch.segments) for batch in done] == [2, 2, 1, 0]
    assert [sum(len(each.deferred_crops) for each in batch.segments) for batch in done] == [0, 0, 1, 2]
