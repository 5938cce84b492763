"""`crowdgauge` with fencing disabled, to verify that the fault suite detects it."""

from dataclasses import asdict

from sqlalchemy import update

from crowdgauge.aggregator import batch
from crowdgauge.cli.main import main
from crowdgauge.store.tables import checkpoints


def advance_without_fencing(connection, successors):
    names = set()
    for successor in successors:
        condition = (checkpoints.c.role == successor.role) & (checkpoints.c.name == successor.name)
        row = asdict(successor)
        row["fence"] = row.pop("fencing_token")
        connection.execute(update(checkpoints).where(condition).values(row))
        names.add(successor.name)
    return names


if __name__ == "__main__":
    batch.advance_checkpoints = advance_without_fencing
    main()
