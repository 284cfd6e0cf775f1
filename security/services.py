"""The HTTP client for services that an admin configured: model servers and chat platforms.

An address that a model chose never goes through here; see `security.egress`.
"""

from functools import cache

import aiohttp


@cache
def client() -> aiohttp.ClientSession:
    """Call on the process's loop. Callers set their own time-outs."""
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar())
