"""A thousand seeded schedules of faults, through the real loop on Kafka in memory."""

import logging
from collections import Counter

import pytest

from tests.support.simulation import Schedule

SCHEDULES = 1_000


@pytest.fixture
def _quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


@pytest.mark.usefixtures("_quiet")
def test_no_schedule_of_faults_loses_doubles_or_relabels_anything(clock, small_pipeline):
    struck = Counter()
    for seed in range(SCHEDULES):
        schedule = Schedule(clock, small_pipeline, seed)
        try:
            schedule.play()
            schedule.check()
        except Exception as error:
            error.add_note(f"in the schedule of seed {seed}")
            raise
        struck += schedule.struck

    for fault in ("fail", "kill", "freeze"):
        for moment in ("before write", "after write", "after write_offsets", "before commit", "after commit"):
            assert struck[f"{fault} {moment}"] > 30, struck
