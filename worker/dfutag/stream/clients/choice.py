"""The client that the settings ask for, imported only then."""

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Admin, BrokerTrouble, Client


def client_for(settings: Settings) -> Client:
    if settings.client == "kafka-python":
        from dfutag.stream.clients.kafka_python import KafkaPython

        return KafkaPython(settings)
    try:
        from dfutag.stream.clients.confluent import Confluent
    except ImportError:
        raise DfutagError("--client confluent needs confluent-kafka. Install dfutag's confluent extra.") from None
    return Confluent(settings)


def connect(client: Client, settings: Settings) -> Admin:
    try:
        return client.admin()
    except BrokerTrouble:
        secured = "" if settings.security_protocol == "PLAINTEXT" else ", the certificates and the credentials"
        raise BrokerTrouble(
            f"Cannot reach Kafka at {','.join(settings.bootstrap_servers)} over {settings.security_protocol} "
            f"in {settings.broker_timeout:g} s. Check the broker, --bootstrap-servers{secured}."
        ) from None
