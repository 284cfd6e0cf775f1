"""The folder that holds all state, and the `.env` file in it."""

import fcntl
import os
import secrets
from pathlib import Path

import dotenv
from django.core.exceptions import ImproperlyConfigured

# Name -> random bytes. Written on first start unless the environment supplies them.
GENERATED = {"OPENSPIDER_MASTER_KEY": 32, "DASHBOARD_API_KEY": 32, "OPENSPIDER_HOOK_TOKEN": 24}


def locate() -> Path:
    return Path(os.environ.get("OPENSPIDER_HOME") or "~/.openspider").expanduser().resolve()


def prepare() -> Path:
    """Create the home and its secrets if they are missing, and load `.env` beneath the environment."""
    home = locate()
    os.umask(0o077)
    try:
        home.mkdir(parents=True, exist_ok=True)
        with (home / ".env").open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            dotenv.load_dotenv(home / ".env", interpolate=False)
            missing = {name: secrets.token_hex(size) for name, size in GENERATED.items() if name not in os.environ}
            if "OPENSPIDER_MASTER_KEY" in missing and (home / "audit.head").exists():
                raise ImproperlyConfigured(
                    f"OPENSPIDER_MASTER_KEY is missing from {home / '.env'}, and the stored data needs it."
                )
            if missing:
                os.fchmod(file.fileno(), 0o600)
                file.write("\n" + "".join(f"{name}={value}\n" for name, value in missing.items()))
                file.flush()
                os.fsync(file.fileno())
                os.environ.update(missing)
    except OSError as error:
        raise ImproperlyConfigured(
            f"Cannot write to {home} ({error.strerror}); set OPENSPIDER_HOME to a folder that you own."
        ) from None
    return home


def store(name: str, value: str) -> None:
    """Set one variable in `.env`, keeping every other line."""
    dotenv.set_key(locate() / ".env", name, value, quote_mode="never")
