"""Guards the options that users pass straight to the Kafka client."""

from collections.abc import Mapping
from typing import Any

from dfutag.schemas.errors import DfutagError

# Both clients' names, with dots as underscores.
_GUARANTEE = (
    "acks request_required_acks retries message_send_max_retries enable_idempotence transactional_id isolation_level "
    "enable_auto_commit auto_commit_enable enable_auto_offset_store auto_offset_reset group_id group_instance_id "
    "group_protocol partition_assignment_strategy partitioner key_serializer value_serializer key_deserializer "
    "value_deserializer max_in_flight_requests_per_connection max_in_flight allow_auto_create_topics api_version "
    "delivery_report_only_error enable_partition_eof default_topic_config"
)
_OWN_SETTINGS = {
    "bootstrap_servers": "bootstrap_servers",
    "metadata_broker_list": "bootstrap_servers",
    "security_protocol": "security_protocol",
    "session_timeout_ms": "session_timeout",
    "transaction_timeout_ms": "broker_timeout",
}


def check_client_options(options: Mapping[str, Any]) -> None:
    for name in options:
        plain = name.lower().replace(".", "_").removeprefix("topic_")
        if plain in _GUARANTEE.split():
            raise DfutagError(f"The client option {name} is fixed, since exactly-once depends on it. Remove it.")
        if plain in _OWN_SETTINGS:
            raise DfutagError(f"The client option {name} is set by dfutag's own {_OWN_SETTINGS[plain]}. Use that.")
