import logging

from security.guards.redaction import redact


class SafeFormatter(logging.Formatter):
    """Redacts secrets, and indents continuation lines so that logged text cannot pose as a log line."""

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record)).replace("\r", "\\r").replace("\x1b", "\\x1b").replace("\n", "\n    ")
