"""The model for each type of event, loaded when it is first needed."""

from dfutag.learners import learner_named
from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import EVENT_TYPES, EventType
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.bundle import Bundle, read_bundle
from dfutag.tagging.tagger import Tagger


def load_bundle(name_or_folder: str) -> Bundle:
    return read_bundle(name_or_folder, lambda learner: learner_named(learner).manifest)


class Models(dict[EventType, Tagger]):
    def __init__(self, settings: TaggingSettings) -> None:
        self._settings = settings
        # A mistake in these settings must show now, not when the first event of its type arrives.
        self._named = [self[kind] for kind in EVENT_TYPES if f"{kind}_model" in settings.model_fields_set]
        if settings.system:
            self._check_heeded("system", [self[kind] for kind in EVENT_TYPES])
        for setting, acts in (("order", settings.order), ("thresholds", settings.thresholds)):
            for act in acts:
                self._check_heeded(f"{setting} for {act}", self._having(act))

    def __missing__(self, event_type: EventType) -> Tagger:
        bundle = load_bundle(self._settings.email_model if event_type == "email" else self._settings.turn_model)
        try:
            tagger = self[event_type] = learner_named(bundle.manifest.learner).tagger(bundle, self._settings)
        except (KeyError, IndexError, ValueError) as error:
            raise DfutagError(
                f"The arrays of {bundle.version} do not fit its manifest ({error!r}). Train it again."
            ) from None
        return tagger

    def _having(self, act: str) -> list[Tagger]:
        taggers = [self[kind] for kind in EVENT_TYPES]
        if having := [tagger for tagger in taggers if act in tagger.bundle.manifest.acts]:
            return having
        known = " ".join(name for tagger in taggers for name in tagger.bundle.manifest.acts)
        raise DfutagError(f"No model has the act {act}. They have: {known}.")

    def _check_heeded(self, setting: str, taggers: list[Tagger]) -> None:
        """A setting that fits both models is meant for one that the user named, not for a default beside it."""
        meant = [tagger for tagger in taggers if tagger in self._named] or taggers
        if not any(learner_named(tagger.bundle.manifest.learner).has_rule for tagger in meant):
            raise DfutagError(
                f"{meant[0].version} is a {meant[0].bundle.manifest.learner} model, which has no cascade and would "
                f"ignore the setting {setting}. Remove that, or also name the SVM model that it is meant for."
            )
