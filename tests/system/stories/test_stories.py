"""Made-up nights, played to Yres and to a model of its rules. `make test-stories` plays many more."""

import gc
import logging
import os
import time
from itertools import groupby

import pytest

from tests.system.stories.author import SIDE_BY_SIDE, story
from tests.system.stories.stage import Stage, vacuum

FIRST = int(os.environ.get("YRES_TEST_FIRST_STORY", 0))
COUNT = int(os.environ.get("YRES_TEST_STORIES", SIDE_BY_SIDE))
ONLY = sorted(map(int, os.environ.get("YRES_TEST_ONLY_STORIES", "").replace(",", " ").split()))
NUMBERS = ONLY or range(FIRST, FIRST + COUNT)
# Shrinking is slow, and most stories that fail together do so for one reason.
SHRUNK = len(ONLY) or 3


@pytest.fixture
def lean(caplog):
    """Keeps no log of the refusals that stories expect, and collects garbage seldom."""
    caplog.set_level(logging.ERROR, "django.request")
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*thresholds)


@pytest.mark.usefixtures("lean")
@pytest.mark.timeout(300 + 2 * len(NUMBERS) + 60 * SHRUNK)
@pytest.mark.django_db(transaction=True)
def test_what_always_holds():
    stage, failed, count, began = Stage(), [], 0, time.monotonic()
    for _, numbers in groupby(NUMBERS, lambda number: number // SIDE_BY_SIDE):
        stories = [story(number) for number in numbers]
        for played, problem in zip(stories, stage.play(stories), strict=True):
            if problem:
                failed.append((played, problem))
                print(f"Story {played.number} fails. {problem}", flush=True)
        vacuum()
        count += len(stories)
        print(f"{count} played in {time.monotonic() - began:.0f} s; {len(failed)} failed.", flush=True)
    for failure in failed[:SHRUNK]:
        print("\n{}\n{}".format(*stage.shrink(*failure)), flush=True)
    if failed:
        numbers = ",".join(str(played.number) for played, _ in failed)
        pytest.fail(f"{len(failed)} of {count} stories failed: ONLY={numbers}", pytrace=False)
