"""Puts the database back as it was shipped. Tests commit for real, since runs use it from several threads."""

import sqlite3

from django.db import connection, transaction


class SqliteSnapshot:
    def __init__(self):
        connection.ensure_connection()
        self.copy = sqlite3.connect(":memory:")
        connection.connection.backup(self.copy)

    def restore(self):
        connection.ensure_connection()
        self.copy.backup(connection.connection)


class PostgresSnapshot:
    def __init__(self):
        self.tables = connection.introspection.table_names()
        self.execute("CREATE SCHEMA shipped", *(f"CREATE TABLE shipped.{t} AS TABLE {t}" for t in self.tables))

    def restore(self):
        self.execute(
            "SET LOCAL session_replication_role = replica",
            *(f"DELETE FROM {t}; INSERT INTO {t} TABLE shipped.{t}" for t in self.tables),
        )

    def execute(self, *statements):
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("; ".join(statements))


def snapshot():
    return SqliteSnapshot() if connection.vendor == "sqlite" else PostgresSnapshot()
