"""A time limit for calls into a client that have none of their own."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from dfutag.stream.clients.protocols import BrokerTrouble

Result = TypeVar("Result")


def within(seconds: float, doing: str, call: Callable[[], Result]) -> Result:
    """Bound a call that may never return. If it does not, its thread is abandoned, and so must its client be."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, name=doing, daemon=True).start()
    try:
        return outcome.result(seconds)
    except TimeoutError:
        raise BrokerTrouble(f"No answer from Kafka in {seconds:g} s while {doing}.") from None
