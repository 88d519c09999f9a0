"""A worker's connections to Kafka. Any trouble with a broker ends them all."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from dfutag.schemas.settings import Settings
from dfutag.stream.clients.protocols import Admin, BrokerTrouble, Client, Member
from dfutag.stream.topics import Topics, open_topics


@dataclass(frozen=True)
class Session:
    settings: Settings
    client: Client
    admin: Admin
    topics: Topics
    member: Member

    def check_topics(self) -> None:
        """Offsets mean nothing in a topic that was created again under the same name. The next session sees to it."""
        known = {topic.name: topic.id for topic in (*self.topics.inputs.values(), self.topics.changelog)}
        if changed := known.items() - self.admin.identify(list(known)).items():
            raise BrokerTrouble(f"{min(changed)[0]} has been deleted.")


@contextmanager
def open_session(settings: Settings, client: Client, admin: Admin) -> Iterator[Session]:
    topics = open_topics(client, admin, settings)
    # The routed topic is not shared out by the group: each partition goes with the same one of events.
    with closing(client.member(settings.group_id, [topics.inbox.name, topics.events.name])) as member:
        yield Session(settings, client, admin, topics, member)
