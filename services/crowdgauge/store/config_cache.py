"""A cache of the configuration, for services that poll it."""

from contextlib import suppress

from crowdgauge.config import Site
from crowdgauge.store.configuration import Config, load_config
from crowdgauge.store.database import Database, StoreUnavailableError
from crowdgauge.telemetry.site_id import get_site_id, set_site_id


class ConfigCache:
    """Each refresh costs one small query while the configuration is unchanged.

    It also keeps the site id of this process's telemetry current.

    Attributes:
        latest: The last result of `refresh`, or revision -1 before it. Any thread may read it.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.latest = Config(-1, Site(), {})

    def refresh(self) -> Config:
        """Return the configuration: the same object if it is unchanged or the database is down."""
        with suppress(StoreUnavailableError), self._database.read() as connection:
            self.latest = load_config(connection, self._database.cipher, self.latest)
            # A new database has the default id only until the site file is applied.
            if self.latest.revision > 0 or get_site_id() is None:
                set_site_id(self.latest.site.site.id)
        return self.latest
