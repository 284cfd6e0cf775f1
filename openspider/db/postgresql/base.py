from django.db.backends.postgresql import base

WRITER_LOCK = int.from_bytes(b"spider")


class DatabaseWrapper(base.DatabaseWrapper):
    def _set_autocommit(self, autocommit: bool) -> None:
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if autocommit:
            return
        try:
            with self.wrap_database_errors:
                self.connection.execute(f"SET LOCAL lock_timeout = '30s'; SELECT pg_advisory_xact_lock({WRITER_LOCK})")
        except BaseException:
            self.close()
            raise
