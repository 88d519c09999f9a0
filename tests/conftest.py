import os
import shutil
from pathlib import Path
from subprocess import CompletedProcess
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import dfutag
from dfutag.cli import main
from dfutag.stream.clients.embedded import embedded_broker
from tests.support import apache_kafka
from tests.support.rig import Rig

settings.register_profile("quick", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("quick")

# CI sets this, so that a missing program fails the run and does not quietly skip its tests.
EVERYTHING_REQUIRED = bool(os.environ.get("TESTS_REQUIRE_ALL"))
HAS_KAFKA = apache_kafka.is_available()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two lanes. Tests with a broker mostly wait, and run one at a time so that they never starve each other."""
    for item in items:
        has_broker = "broker" in item.fixturenames or item.get_closest_marker("apache_kafka")
        item.add_marker(pytest.mark.xdist_group("broker" if has_broker else "offline"))


def pytest_runtest_setup(item):
    for mark in item.iter_markers("apache_kafka"):
        if not HAS_KAFKA:
            missing(f"needs Apache Kafka (Java 17 and Maven): the embedded broker {mark.args[0]}")


def missing(reason):
    (pytest.fail if EVERYTHING_REQUIRED else pytest.skip)(reason)


def program(name):
    return shutil.which(name) or missing(f"needs the program {name}")


@pytest.fixture(scope="session")
def broker():
    """Apache Kafka or, without Java, the embedded broker."""
    if HAS_KAFKA:
        with apache_kafka.apache_kafka() as kafka:
            yield kafka
    elif EVERYTHING_REQUIRED:
        pytest.fail("Apache Kafka needs Java 17 and Maven")
    else:
        with embedded_broker() as address:
            yield SimpleNamespace(address=address)


@pytest.fixture
def rig(broker, tmp_path):
    made = Rig(broker.address, tmp_path)
    made.broker = broker
    yield made
    made.close()


@pytest.fixture(params=["kafka-python", "confluent"])
def either_client(request, rig):
    rig.defaults["client"] = request.param


@pytest.fixture(scope="session")
def data():
    """The public corpora, which are not part of the project; docs/training.md says where they come from."""
    folder = Path(os.environ.get("CORPORA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        missing("needs the public corpora: set CORPORA to their folder")
    return folder


@pytest.fixture
def cli(capfd, monkeypatch):
    """Runs the command in this process, which spares each test the imports."""

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["dfutag", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        (out, err), code = capfd.readouterr(), exit_.value.code
        return CompletedProcess(arguments, int(bool(code)), out, err + (code if isinstance(code, str) else ""))

    return run


@pytest.fixture(scope="session")
def _tagger():
    return dfutag.Tagger()


@pytest.fixture
def tagger(_tagger):
    _tagger._states.clear()
    _tagger._ended.clear()
    return _tagger
