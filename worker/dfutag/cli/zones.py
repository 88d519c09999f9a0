"""`dfutag tag --show-zones`."""

import json
from dataclasses import asdict

from dfutag.cli.display import UnitPrinter
from dfutag.cli.inputs import Inputs
from dfutag.mail.zones import body_of, zones_of
from dfutag.schemas.errors import Rejected


def print_zones(inputs: Inputs, as_jsonl: bool) -> None:
    printer = UnitPrinter()
    for origins, events in inputs.batches():
        for origin, email in zip(origins, events, strict=True):
            if email.type != "email":
                continue
            try:
                zones = zones_of(body := body_of(email))
            except Rejected as rejected:
                inputs.report(origin, rejected)
                continue
            if as_jsonl:
                for zone in zones:
                    print(
                        json.dumps(
                            {"message_id": email.message_id, **asdict(zone), "text": body[zone.start : zone.end]}
                        )
                    )
            else:
                printer.show_zones(email.subject or email.message_id or str(origin[0]), body, zones)
