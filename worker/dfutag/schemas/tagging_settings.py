"""The settings that decide which act a unit gets, shared by the worker, the commands and the Python API."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from dfutag.schemas.errors import DfutagError, describe

System = Literal["bas", "dac", "dac-mp", "dac-cmp"]
Model = TypeVar("Model", bound=BaseModel)


def split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _split_pairs(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        return value
    pairs = split_commas(value if isinstance(value, str) else ",".join(map(str, value)))
    return {act.strip(): threshold for act, _, threshold in (pair.partition("=") for pair in pairs)}


def lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Order = Annotated[
    list[str],
    BeforeValidator(split_commas),
    Field(description="Acts that go first in the cascade; for dac-mp, the minority act."),
]
Thresholds = Annotated[
    dict[str, Annotated[float, Field(gt=0, lt=1)]],
    BeforeValidator(_split_pairs),
    Field(description="The probability above which an act fires, as ACT=0.3."),
]


class TaggingSettings(BaseModel):
    """Which bundles tag, and how their scores become acts. An act named here must belong to one of the bundles."""

    model_config = ConfigDict(extra="forbid", hide_input_in_errors=True)

    email_model: Annotated[str, BeforeValidator(str)] = Field(
        "email", description="A shipped bundle's name, or a bundle's folder."
    )
    turn_model: Annotated[str, BeforeValidator(str)] = Field(
        "swda", description="A shipped bundle's name, or a bundle's folder."
    )
    system: Annotated[System | None, BeforeValidator(lower_case)] = Field(
        None, description="The decision rule. Default: the bundle's own."
    )
    order: Order = []
    thresholds: Thresholds = {}


def checked(model: type[Model], **values: Any) -> Model:
    """Build settings, or name the bad one without showing its value, which may be a secret."""
    try:
        return model(**values)
    except ValidationError as error:
        raise DfutagError(f"Bad setting: {describe(error)}") from None
