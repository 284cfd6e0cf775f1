import logging
import os
import signal
import sys
import threading

from security import signals


def on_signals() -> None:
    if threading.current_thread() is threading.main_thread():
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: threading.Thread(target=shut_down).start())


def shut_down(code: int = 0) -> None:
    """Everything that matters is in the database, so there is little to wait for."""
    threading.Timer(5, os._exit, [1]).start()
    signals.stopping.send_robust(None)
    logging.shutdown()
    sys.stdout.flush()
    os._exit(code)
