"""TLS, SASL and ACLs against the real broker."""

import base64
import json
import subprocess
import time

import pytest
from kafka.admin import ACL, ACLOperation, ACLPermissionType, ACLResourcePatternType, ResourcePattern, ResourceType

from tests.support.apache_kafka import apache_kafka
from tests.support.rig import Rig, offline, wait_for
from tests.support.samples import as_jsonl, traffic

pytestmark = pytest.mark.apache_kafka("has no TLS or SASL")

PASSWORD = "correct-horse-battery"
LOGIN = "org.apache.kafka.common.security"


def certificate(folder, name):
    subject = ["-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt"]
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject, *files], capture_output=True)
    (folder / f"{name}.pem").write_text((folder / f"{name}.key").read_text() + (folder / f"{name}.crt").read_text())
    return folder / f"{name}.crt"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    certificate(folder, "broker")
    jaas = "listener.name.sasl_ssl.{}.sasl.jaas.config".format
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificate(folder, "client"),
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,PLAIN,OAUTHBEARER",
        jaas("scram-sha-512"): f"{LOGIN}.scram.ScramLoginModule required;",
        jaas("plain"): f'{LOGIN}.plain.PlainLoginModule required user_worker="{PASSWORD}";',
        jaas("oauthbearer"): f'{LOGIN}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="b";',
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:CN=client",
    }
    scram = ["--add-scram", f"SCRAM-SHA-512=[name=worker,password={PASSWORD}]"]
    with apache_kafka(properties=properties, listeners=["SSL", "SASL_SSL"], format_options=scram) as broker:
        broker.files = folder
        yield broker


@pytest.fixture
def rig(secured, tmp_path):
    made = Rig(secured.address, tmp_path)
    yield made
    made.close()


def allow_as_documented(rig):
    """The table in docs/operations.md, and no more."""
    topic, group, transaction = ResourceType.TOPIC, ResourceType.GROUP, ResourceType.TRANSACTIONAL_ID
    grants = [
        *((topic, rig.topic(role), "READ") for role in ("inbox", "events", "routed", "changelog")),
        *((topic, rig.topic(role), "WRITE") for role in ("routed", "units", "dead-letters", "changelog")),
        *((topic, f"{rig.prefix}.", operation) for operation in ("CREATE", "DESCRIBE_CONFIGS")),
        (group, rig.prefix, "READ"),
        (transaction, f"{rig.prefix}-", "WRITE"),
    ]
    allow(rig, grants)


def allow(rig, grants):
    prefixed, allowed = ACLResourcePatternType.PREFIXED, ACLPermissionType.ALLOW
    acls = [ACL("User:worker", "*", ACLOperation[op], allowed, ResourcePattern(*on, prefixed)) for *on, op in grants]
    with rig.admin() as admin:
        assert not admin.create_acls(acls)["failed"]


def sasl(secured, mechanism, **settings):
    address = {"bootstrap_servers": secured.listeners["SASL_SSL"], "ssl_ca_file": secured.files / "broker.crt"}
    return (
        address | {"security_protocol": "sasl_ssl", "sasl_mechanism": mechanism, "sasl_username": "worker"} | settings
    )


def unsigned_token():
    claims = {"sub": "worker", "iat": int(time.time()), "exp": int(time.time()) + 600}
    parts = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims))
    return b".".join(parts) + b".\n"


@pytest.mark.usefixtures("either_client")
@pytest.mark.parametrize("login", ["certificate", "scram-sha-512", "plain", "oauthbearer"])
def test_the_worker_runs_over_tls_with_only_the_documented_acls(rig, secured, tmp_path, login):
    (tmp_path / "password").write_text(PASSWORD + "\r\n")
    (tmp_path / "token").write_bytes(unsigned_token())
    secret = {"sasl_token_file": tmp_path / "token"} if login == "oauthbearer" else {}
    settings = sasl(secured, login, sasl_password_file=tmp_path / "password", **secret)
    if login == "certificate":
        files = {"ssl_certificate_file": secured.files / "client.crt", "ssl_key_file": secured.files / "client.key"}
        settings |= files | {"bootstrap_servers": secured.listeners["SSL"], "security_protocol": "SSL"}
        settings["sasl_mechanism"] = None
    allow_as_documented(rig)
    with rig.worker_in_process(**settings) as worker:
        wait_for(lambda: worker.health.is_ready or worker.errors)
        events = traffic(50)
        rig.send_records("inbox", [("in order", json.dumps(event)) for event in events])
        rig.assert_output_is(offline(events))


@pytest.mark.usefixtures("either_client")
@pytest.mark.parametrize("fault", ["password", "authority", "acls"])
def test_a_refused_login_is_one_line_without_the_secret(rig, secured, fault):
    settings = sasl(secured, "SCRAM-SHA-512", sasl_password=PASSWORD + "x" * (fault == "password"))
    if fault == "authority":
        settings["ssl_ca_file"] = secured.files / "client.crt"
    result = rig.cli("run", broker_timeout=2, http_port=0, **settings)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert ("ACLs" if fault == "acls" else "credentials") in result.stderr
    assert PASSWORD not in result.stderr + result.stdout


@pytest.mark.usefixtures("either_client")
@pytest.mark.parametrize("rights_to_resume", [0, 1, 2])
def test_send_needs_only_to_write_and_says_if_it_could_not_resume(rig, secured, rights_to_resume):
    events = ResourceType.TOPIC, rig.topic("events")
    to_resume = [(ResourceType.GROUP, f"{rig.prefix}-send-", "READ"), (*events, "READ")]
    to_write = [(*events, "WRITE"), (ResourceType.TRANSACTIONAL_ID, f"{rig.prefix}-", "WRITE")]
    allow(rig, to_write + to_resume[:rights_to_resume])
    rig.create_topics()
    large = as_jsonl([{"type": "email", "text": "Please sign.\n" + "> Old words.\n" * 90_000}])
    result = rig.cli("send", "-", stdin=large, **sasl(secured, "plain", sasl_password=PASSWORD))
    assert result.returncode == 0, result.stderr
    assert ("cannot be resumed" in result.stderr) == (rights_to_resume < 2)
    assert len(rig.records("events")) == 1
