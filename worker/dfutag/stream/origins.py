"""A replayed record reaches the worker on the routed topic, with a header that names the topic it was first sent to."""

from dfutag.schemas.headers import Headers

_ORIGIN = "dfutag-origin"


def origin_in(headers: Headers) -> str | None:
    return next(((value or b"").decode(errors="replace") for name, value in headers if name == _ORIGIN), None)


def without_origin(headers: Headers) -> Headers:
    return [header for header in headers if header[0] != _ORIGIN] if headers else ()


def with_origin(headers: Headers, topic: str) -> Headers:
    return [*without_origin(headers), (_ORIGIN, topic.encode())]
