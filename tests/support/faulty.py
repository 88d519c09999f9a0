"""Puts a fault at an exact step of a real client."""

from dfutag.stream.clients.protocols import BrokerTrouble


class Spy:
    """Stands in for `target`. A hook takes the real method and its arguments, and does as it likes."""

    def __init__(self, target, **hooks):
        self._target, self._hooks = target, hooks

    def __getattr__(self, name):
        real = getattr(self._target, name)
        return (lambda *arguments: self._hooks[name](real, *arguments)) if name in self._hooks else real


def with_hooks(part, **hooks):
    """Wraps a client, so that each producer, reader or admin that it opens has these hooks."""
    return lambda client: Spy(client, **{part: lambda real, *arguments: Spy(real(*arguments), **hooks)})


class OnCall:
    """A hook that strikes on one call, and lets the others through."""

    def __init__(self, number, fault):
        self._left, self._fault, self.struck = number, fault, False

    def __call__(self, real, *arguments):
        self._left -= 1
        if self._left:
            return real(*arguments)
        self.struck = True
        return self._fault(real, *arguments)


def fail_before(real, *arguments):
    raise BrokerTrouble("lost on the way there")


def fail_after(real, *arguments):
    real(*arguments)
    raise BrokerTrouble("lost on the way back")
