"""The SQL store: tables, migrations, queries and leases."""
