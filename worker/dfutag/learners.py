"""The learners. To add one, implement `Learner` and list it in `LEARNERS`; every command then has it.

Each imports its parts when they are used, since tagging must not wait for scikit-learn, or need it.
"""

from collections.abc import Mapping
from typing import Any, Protocol

from dfutag.schemas.corpus import Corpus
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.manifest import Manifest, MemoryManifest, MemoryOptions, SvmManifest
from dfutag.schemas.tagging_settings import TaggingSettings, checked
from dfutag.tagging.bundle import Bundle
from dfutag.tagging.tagger import Tagger


class Learner(Protocol):
    @property
    def manifest(self) -> type[Manifest]:
        """The shape of its bundles' manifests."""

    @property
    def has_rule(self) -> bool:
        """Whether the settings `system`, `order` and `thresholds` mean anything to it."""

    def train(self, corpus: Corpus, name: str, options: Mapping[str, Any]) -> Bundle:
        """The same input gives the same bundle. Refuse an option that would have no effect."""

    def tagger(self, bundle: Bundle, settings: TaggingSettings) -> Tagger: ...


class Svm:
    manifest, has_rule = SvmManifest, True

    def train(self, corpus: Corpus, name: str, options: Mapping[str, Any]) -> Bundle:
        from dfutag.training.svm import SvmOptions, train_svm

        _refuse(options.keys() - SvmOptions.model_fields.keys(), "the svm learner")
        return train_svm(corpus, name, checked(SvmOptions, **options)).bundle

    def tagger(self, bundle: Bundle, settings: TaggingSettings) -> Tagger:
        from dfutag.tagging.svm import SvmTagger

        return SvmTagger(bundle, settings)


class Memory:
    manifest, has_rule = MemoryManifest, False

    def train(self, corpus: Corpus, name: str, options: Mapping[str, Any]) -> Bundle:
        from dfutag.training.memory import train_memory

        _refuse(options.keys() - MemoryOptions.model_fields.keys(), "the memory learner")
        chosen = checked(MemoryOptions, **options)
        if chosen.bigrams != "slots":
            _refuse(options.keys() & {"slots", "hash", "empty_slots_match"}, f"--bigrams {chosen.bigrams}")
        return train_memory(corpus, name, chosen)

    def tagger(self, bundle: Bundle, settings: TaggingSettings) -> Tagger:
        from dfutag.tagging.memory import MemoryTagger

        return MemoryTagger(bundle)


LEARNERS: dict[str, Learner] = {"svm": Svm(), "memory": Memory()}


def learner_named(name: object) -> Learner:
    if not isinstance(name, str) or name not in LEARNERS:
        raise DfutagError(f"This release has no learner {name!r}. It has {' and '.join(LEARNERS)}.")
    return LEARNERS[name]


def _refuse(options: set[str], owner: str) -> None:
    if options:
        raise DfutagError(f"--{min(options).replace('_', '-')} is not an option of {owner}.")
