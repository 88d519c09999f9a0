"""The settings that decide which act a unit gets, shared by the worker, the commands and the Python API."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

System = Literal["bas", "dac", "dac-mp", "dac-cmp"]


def _split_commas(value: Any) -> Any:
    return [item.strip() for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _split_pairs(value: Any) -> Any:
    if not isinstance(value, str | list | tuple):
        return value
    pairs = _split_commas(value if isinstance(value, str) else ",".join(map(str, value)))
    return {act.strip(): threshold for act, _, threshold in (pair.partition("=") for pair in pairs)}


def _system_name(value: Any) -> Any:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


class TaggingSettings(BaseModel):
    """Which bundles tag, and how their scores become acts. An act named here must belong to one of the bundles."""

    email_model: str = Field("email", description="A shipped bundle's name, or a bundle's folder.")
    turn_model: str = Field("swda", description="A shipped bundle's name, or a bundle's folder.")
    system: Annotated[System | None, BeforeValidator(_system_name)] = Field(
        None, description="The decision rule. Default: the bundle's own."
    )
    order: Annotated[list[str], BeforeValidator(_split_commas)] = Field(
        default_factory=list, description="Acts that go first in the cascade; for dac-mp, the minority act."
    )
    thresholds: Annotated[dict[str, Annotated[float, Field(gt=0, lt=1)]], BeforeValidator(_split_pairs)] = Field(
        default_factory=dict, description="The probability above which an act fires, as ACT=0.3."
    )
