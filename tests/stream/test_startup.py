"""What the worker refuses, and how it says so."""

import socket

import pytest

from dfutag.schemas.errors import DfutagError
from dfutag.stream.clients.choice import client_for
from dfutag.stream.clients.embedded import free_port
from dfutag.stream.clients.protocols import BrokerTrouble
from dfutag.stream.worker import Worker
from tests.support.rig import Rig
from tests.support.samples import traffic
from tests.support.simulation import Line


def assert_one_line(result, *words):
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1, result.stderr
    assert all(word in result.stderr for word in words), result.stderr


@pytest.fixture
def no_broker(tmp_path):
    return Rig(f"127.0.0.1:{free_port()}", tmp_path, broker_timeout=1, http_port=0)


@pytest.mark.parametrize("client", ["kafka-python", "confluent"])
def test_an_unreachable_broker_is_one_line(no_broker, client):
    assert_one_line(no_broker.cli("run", "--client", client), "Cannot reach Kafka", no_broker.address)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--http-port", "many"], ["http_port"]),
        (["--group", "a b"], ["group"]),
        (["--bootstrap-servers", "kafka://a:b"], ["host:port"]),
        (["--email-model", "nowhere"], ["nowhere", "dfutag train"]),
    ],
)
def test_a_bad_setting_is_one_line(no_broker, flags, words):
    assert_one_line(no_broker.cli("run", *flags), *words)


def test_a_port_in_use_is_one_line(no_broker):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_one_line(no_broker.cli("run", "--http-port", taken.getsockname()[1]), "--http-port")


@pytest.mark.parametrize(
    ("client", "option", "words"),
    [
        ("kafka-python", "enable_auto_commit", "exactly-once"),
        ("kafka-python", "lingre_ms", "no option lingre_ms"),
        ("confluent", "isolation.level", "exactly-once"),
        ("confluent", "topic.auto.offset.reset", "exactly-once"),
        ("confluent", "session.timeout.ms", "session_timeout"),
        ("confluent", "lingre.ms", "lingre.ms"),
    ],
)
def test_client_options_that_are_unsafe_or_unknown_are_refused(no_broker, client, option, words):
    with pytest.raises(DfutagError, match=words):
        client_for(no_broker.settings(client=client, client_options={option: 1})).admin()


@pytest.mark.apache_kafka("does not keep every topic setting")
@pytest.mark.usefixtures("either_client")
@pytest.mark.parametrize(
    ("role", "partitions", "policy", "way_out"),
    [
        ("changelog", 2, "compact", "has 3 partitions but its changelog topic has 2.*new --group"),
        ("routed", 2, "delete", "has 3 partitions but its routed topic has 2"),
        ("changelog", 3, "delete", "Set cleanup.policy=compact"),
        ("changelog", 3, "compact,delete", "Set cleanup.policy=compact"),
        ("units", 3, "compact", "Set cleanup.policy=delete"),
    ],
)
def test_topics_that_would_lose_something_are_refused(rig, role, partitions, policy, way_out):
    rig.create_topic(role, partitions, cleanup_policy=policy)
    with pytest.raises(DfutagError, match=way_out):
        rig.create_topics()


@pytest.mark.parametrize("call", ["describe", "committed", "member"])
def test_trouble_just_after_kafka_is_first_reached_is_waited_out(world, call):
    line, strikes = Line(world.kafka), [BrokerTrouble("Not coordinator")]

    def trap(name, real, arguments):
        if name == call and strikes:
            raise strikes.pop()
        return real()

    line.trap = trap
    world.workers.append(Worker(world.settings, line.client, pipeline=world.pipeline))
    world.send(events := traffic(10))
    world.run_until_idle()
    assert not strikes
    assert world.published() == world.offline(events)
