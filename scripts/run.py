"""Run crowdgauge from this checkout, installing it first if needed.

python scripts/run.py                      the demo
python scripts/run.py analyze lobby.mp4    any other command
"""

import os
import signal
import subprocess
import sys

from environment import prepare_environment, run_script

_TRAINING_COMMANDS = ("train", "label", "eval", "export", "adapt")
_TOP_LEVEL_FLAGS = ("--help", "-h", "--version")


def main():
    arguments = sys.argv[1:]
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in _TOP_LEVEL_FLAGS):
        arguments.insert(0, "demo")
    extra = "train" if arguments[0] in _TRAINING_COMMANDS else None
    program = prepare_environment(extra) / "crowdgauge"
    if os.name != "nt":
        os.execv(program, [program, *arguments])
    # Windows cannot replace a process. Ctrl+C reaches the command too, which handles it.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call([program, *arguments]))


if __name__ == "__main__":
    run_script(main)
