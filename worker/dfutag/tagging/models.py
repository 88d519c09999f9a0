"""The model for each type of event, loaded when it is first needed."""

from dfutag.schemas.errors import DfutagError
from dfutag.schemas.events import EventType
from dfutag.schemas.tagging_settings import TaggingSettings
from dfutag.tagging.bundle import Bundle, load_bundle
from dfutag.tagging.svm import SvmTagger
from dfutag.tagging.tagger import Tagger


def tagger_for(bundle: Bundle, settings: TaggingSettings) -> Tagger:
    try:
        if bundle.manifest.learner == "svm":
            return SvmTagger(bundle, settings)
        from dfutag.tagging.memory import MemoryTagger  # brings SciPy, which is slow to import

        return MemoryTagger(bundle)
    except (KeyError, IndexError, ValueError) as error:
        raise DfutagError(
            f"The arrays of {bundle.version} do not fit its manifest ({error!r}). Train it again."
        ) from None


class Models(dict[EventType, Tagger]):
    def __init__(self, settings: TaggingSettings) -> None:
        self._settings = settings
        # A mistake in these settings must show now, not when the first event of its type arrives.
        for event_type in ("email", "turn"):
            if f"{event_type}_model" in settings.model_fields_set:
                self.__missing__(event_type)
        if named := {*settings.order, *settings.thresholds}:
            known = [*self["email"].bundle.manifest.acts, *self["turn"].bundle.manifest.acts]
            if unknown := named - {*known}:
                raise DfutagError(f"No model has the act {', '.join(sorted(unknown))}. They have: {' '.join(known)}.")

    def __missing__(self, event_type: EventType) -> Tagger:
        name = self._settings.email_model if event_type == "email" else self._settings.turn_model
        tagger = self[event_type] = tagger_for(load_bundle(name), self._settings)
        return tagger
