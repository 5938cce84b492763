"""`python -m crowdgauge`, for when the entry point is not on PATH."""

from crowdgauge.cli.main import main

main()
