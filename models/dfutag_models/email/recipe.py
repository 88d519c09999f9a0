"""Rebuilds the email model: python -m dfutag_models.email.recipe DATA/email-acts"""

import random
import sys
from pathlib import Path

from dfutag.schemas.corpus import Corpus, LabelledMessage, LabelledThread, units_of
from dfutag.training.corpora import read_corpus
from dfutag.training.svm import SvmOptions, train_svm

HERE = Path(__file__).parent

# COMMIT is the rarest act, but a unit that both asks and promises is a request. The thresholds gave the best F1 on dev.
OPTIONS = SvmOptions(
    search="full",
    order=["REQUEST_INFORMATION", "REQUEST_ACTION"],
    thresholds={"REQUEST_ACTION": 0.4, "REQUEST_INFORMATION": 0.45},
)


def supplement() -> Corpus:
    """The sentences of supplement.csv, dealt into messages so that no place in a message stands out."""
    units, dealer = units_of(read_corpus(HERE / "supplement.csv")), random.Random(0)
    dealer.shuffle(units)
    threads: Corpus = []
    while units:
        message = LabelledMessage(units=[units.pop() for _ in range(min(dealer.randint(1, 6), len(units)))])
        threads.append(LabelledThread(thread_id=f"supplement/{len(threads)}", messages=[message]))
    return threads


def rebuild(email_acts: Path) -> None:
    corpus = read_corpus(email_acts, "train") + read_corpus(email_acts, "dev") + supplement()
    train_svm(corpus, "email", OPTIONS).bundle.save(HERE)


if __name__ == "__main__":
    rebuild(Path(sys.argv[1]))
