import socket

from dfutag.stream.clients.embedded import embedded_broker
from tests.support.rig import wait_for


def is_listening(address):
    host, port = address.split(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0


def test_the_embedded_broker_does_not_outlive_its_block():
    with embedded_broker() as address:
        assert is_listening(address)
    wait_for(lambda: not is_listening(address), 10)
