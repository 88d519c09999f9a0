"""A bundle's manifest: everything about a model that is not an array."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from dfutag.schemas.tagging_settings import System

BUNDLE_FORMAT = 1


class _Manifest(BaseModel):
    format_version: Literal[1] = 1
    name: str
    acts: list[str] = Field(description="In the order of the arrays' columns.")
    counts: list[int] = Field(description="Training units of each act.")
    uses_speakers: bool = Field(description="If false, every message counts as a change of speaker.")


class SvmManifest(_Manifest):
    learner: Literal["svm"] = "svm"
    system: System
    order: list[str] = Field(description="The cascade; its first act is the minority act of dac-mp.")
    thresholds: dict[str, float] = Field(description="The probability above which an act fires, if not one half.")
    templates: dict[str, list[str]] = Field(description="Each act's feature templates.")
    shared_templates: list[str] | None = Field(None, description="The one set for bas, if the acts' sets differ.")
    power_templates: list[str] | None = Field(None, description="For overt power, if the corpus marked it.")


class MemoryOptions(BaseModel, frozen=True):
    bigrams: Literal["set", "slots", "none"] = "set"
    slots: int = Field(30, ge=1, le=200)
    hash: Literal["sum", "xor"] = "sum"
    empty_slots_match: bool = False
    history: bool = True
    k: int = Field(9, ge=1, le=1000)


class MemoryManifest(_Manifest):
    learner: Literal["memory"] = "memory"
    options: MemoryOptions


Manifest = Annotated[SvmManifest | MemoryManifest, Field(discriminator="learner")]
