"""python -m benchmarks DATA [NAME...]: prints each benchmark's tables as Markdown, and saves its chart in docs/."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from benchmarks import growth, offline, quality, streaming, worst_cases
from dfutag.papers.tables import Plot
from tests.support.apache_kafka import apache_kafka

WITH_BROKER = (
    *(streaming.throughput, streaming.latency, streaming.idle),
    *(growth.scaling, growth.state, growth.endurance, worst_cases.worst_records, worst_cases.promises),
)
WITHOUT = (offline.api, offline.mailbox, offline.memory, quality.authored, quality.sentences)
BENCHMARKS = {benchmark.__name__: benchmark for benchmark in (*WITHOUT, *WITH_BROKER)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", type=Path, help="the folder of the public corpora")
parser.add_argument("names", nargs="*", metavar="name", help=f"of {', '.join(BENCHMARKS)}; default: all")
options = parser.parse_args()
if unknown := {*options.names} - {*BENCHMARKS}:
    parser.error(f"no benchmark {', '.join(unknown)}")

with ExitStack() as stack:
    address = None
    for benchmark in map(BENCHMARKS.get, options.names or BENCHMARKS):
        if benchmark in WITH_BROKER and address is None:
            address = stack.enter_context(apache_kafka()).address
        for result in benchmark(options.data, address):
            if isinstance(result, Plot):
                (Path(__file__).parents[1] / "docs" / result.file_name).write_bytes(result.svg)
            else:
                print(result.markdown(), flush=True)
