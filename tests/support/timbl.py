"""Runs TiMBL, a separate program, on a table of symbolic features."""

import subprocess
import tempfile
import time
from pathlib import Path


def timbl(train, labels, test, k):
    """Its predictions, and the seconds that they took, loading and learning aside."""
    with tempfile.TemporaryDirectory() as folder:

        def run(queries):
            with (Path(folder) / "test").open("w") as file:
                file.writelines(" ".join(f"v{value}" for value in row) + f" c{labels[0]}\n" for row in queries)
            options = ["-f", "train", "-t", "test", "-o", "out", "-F", "Columns", "-a0", "-mO", "-w1", f"-k{k}"]
            started = time.perf_counter()
            subprocess.run(["timbl", *options], cwd=folder, check=True, capture_output=True)
            return time.perf_counter() - started

        with (Path(folder) / "train").open("w") as file:
            for row, label in zip(train, labels, strict=True):
                file.write(" ".join(f"v{value}" for value in row) + f" c{label}\n")
        learning, whole = run(test[:1]), run(test)
        return [int(line.split()[-1][1:]) for line in (Path(folder) / "out").read_text().splitlines()], whole - learning


def never_matching(table, empty):
    """TiMBL has no rule for empty slots, but an empty slot matches nothing if it holds a value unseen in training."""
    return [["none" if value == empty else value for value in row] for row in table.tolist()]
