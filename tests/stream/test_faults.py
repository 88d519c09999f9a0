"""A fault of our own stops the worker. It never turns good events into dead letters."""

import pytest

from dfutag.pipeline import cut
from dfutag.schemas.errors import DfutagError


def turns(count, text="Hello."):
    return [{"type": "turn", "thread_id": f"call-{number}", "text": text} for number in range(count)]


def raise_on(patch, error, only=None):
    def broken(text, real=cut.cut_turn):
        if only in (None, text):
            raise error
        return real(text)

    patch.setattr(cut, "cut_turn", broken)


@pytest.mark.parametrize(
    ("error", "only"),
    [(MemoryError(), "Go on."), (OSError("secret"), "Go on."), (KeyError("secret"), None)],
    ids=["out of memory", "a file is gone", "everything raises"],
)
def test_a_broken_worker_stops_and_the_next_one_tags_everything(world, monkeypatch, error, only):
    worker = world.start_worker()
    world.send(events := turns(200, "Go on."))
    with monkeypatch.context() as patch:
        raise_on(patch, error, only)
        with pytest.raises(DfutagError, match=f"not in the input \\({type(error).__name__}\\)") as stopped:
            world.run_until_idle()
    assert "secret" not in str(stopped.value)

    world.stop(worker)
    world.start_worker()
    world.run_until_idle()
    assert world.published() == world.offline(events)
    assert not world.records("dead_letters")


def test_a_few_records_may_trip_over_a_fault_but_more_in_an_hour_stop_the_worker(world, monkeypatch):
    raise_on(monkeypatch, KeyError(), "poison")
    world.start_worker(internal_error_limit=3)
    for _ in range(2):
        world.clock.sleep(3_600)
        world.send(turns(3, "poison") + turns(5))
        world.run_until_idle()
    assert (len(world.records("dead_letters")), len(world.records("units"))) == (6, 10)

    world.send(turns(1, "poison"))
    with pytest.raises(DfutagError, match=r"events\[\d\] offset \d+: more than 3 .*internal_error_limit"):
        world.run_until_idle()
    assert len(world.records("dead_letters")) == 6
