"""Settings. A flag wins over a DFUTAG_* variable, which wins over the TOML file."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FilePath, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict, SettingsError
from pydantic_settings.sources import InitSettingsSource

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.files import decode_file
from dfutag.schemas.tagging_settings import Order, TaggingSettings, Thresholds, checked, lower_case, split_commas


def _upper_case(value: Any) -> Any:
    return value.strip().upper() if isinstance(value, str) else value


KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,249}$")]
Seconds = Annotated[float, Field(gt=0, lt=1e10)]
Protocol = Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]
Mechanism = Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER"]


class Settings(BaseSettings, TaggingSettings):
    """Everything that the worker and the other commands can be told."""

    model_config = SettingsConfigDict(
        env_prefix="DFUTAG_", env_ignore_empty=True, extra="forbid", hide_input_in_errors=True
    )

    order: Annotated[Order, NoDecode] = Field([])
    thresholds: Annotated[Thresholds, NoDecode] = Field({})

    bootstrap_servers: Annotated[list[str], NoDecode, BeforeValidator(split_commas)] = Field(
        ["localhost:9092"], min_length=1, description="Brokers, as host:port."
    )
    client: Annotated[Literal["kafka-python", "confluent"], BeforeValidator(lower_case)] = "kafka-python"
    client_options: dict[str, Any] = Field({}, repr=False, description="Passed to the client, by its own names.")
    group: KafkaName | None = Field(None, description="The consumer group. Default: the topic prefix.")

    topic_prefix: KafkaName = "dfutag"
    inbox_topic: KafkaName | None = Field(None, description="Default: PREFIX.inbox.")
    events_topic: KafkaName | None = Field(None, description="Default: PREFIX.events.")
    units_topic: KafkaName | None = Field(None, description="Default: PREFIX.units.")
    dead_letters_topic: KafkaName | None = Field(None, description="Default: PREFIX.dead-letters.")
    routed_topic: KafkaName | None = Field(None, description="Default: PREFIX.GROUP.routed.")
    changelog_topic: KafkaName | None = Field(None, description="Default: PREFIX.GROUP.changelog.")
    partitions: int = Field(6, ge=1, description="Of each topic that has to be created; the most workers that can run.")
    replication_factor: int | None = Field(None, ge=1, description="Of those topics. Default: the broker's.")

    security_protocol: Annotated[Protocol, BeforeValidator(_upper_case)] = "PLAINTEXT"
    ssl_ca_file: FilePath | None = Field(None, description="Default: the system's authorities.")
    ssl_certificate_file: FilePath | None = None
    ssl_key_file: FilePath | None = None
    ssl_key_password: SecretStr | None = None
    ssl_key_password_file: FilePath | None = None
    sasl_mechanism: Annotated[Mechanism | None, BeforeValidator(_upper_case)] = None
    sasl_username: str | None = None
    sasl_password: SecretStr | None = None
    sasl_password_file: FilePath | None = None
    sasl_token_file: FilePath | None = Field(None, description="An OAUTHBEARER token, read anew for each login.")

    http_host: str = "127.0.0.1"
    http_port: int = Field(9464, ge=0, le=65535, description="For /metrics, /healthz and /readyz; 0 takes a free one.")
    log_level: Annotated[Literal["INFO", "WARNING", "ERROR"], BeforeValidator(_upper_case)] = "INFO"

    batch_records: int = Field(5_000, ge=1, description="The most records in one transaction.")
    session_timeout: Seconds = Field(7, description="Seconds of silence after which a worker loses its partitions.")
    broker_timeout: Seconds = Field(10, description="Seconds that a transaction, or any wait for a broker, may take.")
    stall_timeout: Seconds = Field(60, description="Seconds without progress after which /healthz fails.")
    email_idle_seconds: Seconds = Field(90 * 86_400, description="After which an email thread's state is freed.")
    turn_idle_seconds: Seconds = Field(86_400, description="After which a dialog's state is freed.")
    internal_error_limit: int = Field(
        10, ge=0, description="Records in an hour that may become dead letters by a fault in dfutag."
    )
    accept_lost_state: bool = Field(False, description="Carry on if the changelog or the routed topic is lost.")

    @field_validator("bootstrap_servers")
    @classmethod
    def _are_addresses(cls, servers: list[str]) -> list[str]:
        if not all(re.fullmatch(r"([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?", server) for server in servers):
            raise ValueError("write each broker as host:port")
        return servers

    @model_validator(mode="after")
    def _security_is_complete(self) -> Self:
        if self.sasl_password_file:
            self.sasl_password = SecretStr(decode_file(self.sasl_password_file).rstrip("\r\n"))
        if self.ssl_key_password_file:
            self.ssl_key_password = SecretStr(decode_file(self.ssl_key_password_file).rstrip("\r\n"))
        if self.security_protocol.startswith("SASL") != bool(self.sasl_mechanism):
            raise ValueError("sasl_mechanism and a security_protocol of SASL_SSL or SASL_PLAINTEXT go together")
        if self.sasl_mechanism not in (None, "OAUTHBEARER") and not (self.sasl_username and self.sasl_password):
            raise ValueError("this sasl_mechanism needs sasl_username, and sasl_password or sasl_password_file")
        if (self.ssl_ca_file or self.ssl_certificate_file) and not self.security_protocol.endswith("SSL"):
            raise ValueError("certificates are set but would go unused: set security_protocol to SSL or SASL_SSL")
        return self

    @property
    def group_id(self) -> str:
        return self.group or self.topic_prefix

    @property
    def tagging(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in TaggingSettings.model_fields.keys() & self.model_fields_set}


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that were not given are None or empty, and leave the other sources in force."""
    from_file = _read_toml(config) if config else {}

    class Layered(Settings):
        @classmethod
        def settings_customise_sources(
            cls, settings_cls: type[BaseSettings], *_: Any, **sources: PydanticBaseSettingsSource
        ) -> tuple[PydanticBaseSettingsSource, ...]:
            return sources["init_settings"], sources["env_settings"], InitSettingsSource(settings_cls, from_file)

    try:
        return checked(Layered, **{name: value for name, value in flags.items() if value not in (None, ())})
    except SettingsError:
        raise DfutagError("Bad setting: DFUTAG_CLIENT_OPTIONS must be a JSON object.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads("\n".join(decode_file(path).splitlines()))
    except tomllib.TOMLDecodeError as error:
        raise DfutagError(f"{path} is not valid TOML: {error}") from None
    return {name.strip().lower().replace("-", "_"): value for name, value in table.items()}
