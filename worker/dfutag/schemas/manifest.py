"""A bundle's manifest: everything about a model that is not an array."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from dfutag.schemas.tagging_settings import System

BUNDLE_FORMAT = 1


class Manifest(BaseModel):
    """What every learner's manifest begins with."""

    format_version: Literal[1] = 1
    name: str
    acts: list[str] = Field(description="In the order of the arrays' columns.")
    counts: list[int] = Field(description="Training units of each act.")
    uses_speakers: bool = Field(description="If false, every message counts as a change of speaker.")
    learner: str


class SvmManifest(Manifest):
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
    k: int = Field(3, ge=1, le=1000, description="How many of the nearest distances vote.")
    least_votes: int = Field(
        default_factory=lambda given: 30 if given.get("bigrams") == "set" else 0,
        ge=0,
        le=10_000,
        description="More distances vote until there are this many votes; with a set, few units share a distance.",
    )

    @model_validator(mode="after")
    def _has_features(self) -> Self:
        if self.bigrams == "none" and not self.history:
            raise ValueError("with no bigrams and no history there is nothing to compare")
        return self


class MemoryManifest(Manifest):
    learner: Literal["memory"] = "memory"
    options: MemoryOptions
