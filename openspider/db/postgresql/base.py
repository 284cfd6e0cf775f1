import select

from django.db.backends.postgresql import base

WRITER_LOCK = int.from_bytes(b"spider")


class DatabaseWrapper(base.DatabaseWrapper):
    def close_if_health_check_failed(self) -> None:
        """An idle connection has something to read only if the server hung up. Looking costs no round trip."""
        if self.connection is None or not self.autocommit:
            return
        if not self.connection.closed:
            waiting = select.poll()
            waiting.register(self.connection.fileno(), select.POLLIN)
            if not waiting.poll(0) or self.is_usable():
                return
        self.close()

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
