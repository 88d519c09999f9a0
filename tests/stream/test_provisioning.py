"""Starting on a broker whose policy caps or forbids topic settings, as managed Kafka does."""

import json
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from tests.conftest import program
from tests.support.apache_kafka import apache_kafka, class_path
from tests.support.rig import Rig, offline
from tests.support.samples import mail

pytestmark = [pytest.mark.apache_kafka("has no topic policies"), pytest.mark.usefixtures("either_client")]

POLICY = Path(__file__).parents[1] / "support" / "ManagedPolicy.java"


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    classes = tmp_path_factory.mktemp("policy")
    subprocess.run([program("javac"), "-cp", class_path(), "-d", classes, POLICY], check=True)
    with apache_kafka(properties={"create.topic.policy.class.name": POLICY.stem}, plugins=[classes]) as broker:
        yield broker


@pytest.fixture
def rig(managed, tmp_path):
    with closing(Rig(managed.address, tmp_path)) as made:
        yield made


def test_the_worker_takes_what_is_allowed_and_says_what_that_limits(rig):
    worker = rig.start_worker().await_ready()
    rig.send_records("inbox", [(None, large := mail("Please sign.\n", attachment=b"\0" * 6_000_000))])
    rig.assert_output_is(offline([large]))

    log = [json.loads(line) for line in worker.log().splitlines()]
    granted = {(entry["topic"], entry["setting"]): entry["got"] for entry in log if "so" in entry}
    sizes = {
        (rig.topic(role), "max.message.bytes"): 8 * 2**20 for role in ("inbox", "events", "routed", "dead-letters")
    }
    assert granted == sizes | {(rig.topic("changelog"), name): "default" for name in ("segment.bytes", "segment.ms")}
    assert sum("larger_mail" in entry for entry in log) == len(sizes)
    topics = rig.create_topics()
    assert (topics.changelog.config["cleanup.policy"], topics.dead_letters.config["retention.ms"]) == (
        "compact",
        str(30 * 86_400_000),
    )


@pytest.mark.parametrize(
    ("settings", "cause"), [({"partitions": 24}, "At most 12 partitions"), ({"replication_factor": 3}, "only 1 broker")]
)
def test_a_topic_that_no_settings_make_possible_is_one_line_with_the_brokers_reason(rig, settings, cause):
    result = rig.cli("run", http_port=0, **settings)
    [line] = (line for line in result.stderr.splitlines() if not line.startswith("{"))
    assert result.returncode == 1
    assert all(words in line for words in (f"will not create {rig.prefix}.", cause, "Set partitions"))
    assert len(line) < 450
