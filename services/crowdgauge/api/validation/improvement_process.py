"""The child process of `improvement`: pickled arguments in, a pickled result or `UserError` out."""

import os
import pickle
import sys

from crowdgauge.analytics.improvement import find_improvement
from crowdgauge.errors import UserError


def main() -> None:
    if sys.platform != "win32":
        os.nice(10)  # Counting has priority.
    try:
        result: object = find_improvement(*pickle.load(sys.stdin.buffer))
    except UserError as error:
        result = UserError(str(error))
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    main()
