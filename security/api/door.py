from ipaddress import ip_address

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponseBase

from security.api.errors import error_response
from security.api.headers import Handler

BAD_HOST = "This host name is not allowed; add it to OPENSPIDER_ALLOWED_HOSTS."


class FrontDoor:
    """Checks `Host`, and believes forwarding headers only from a configured proxy."""

    def __init__(self, get_response: Handler) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        try:
            request.get_host()
        except DisallowedHost:
            return error_response(BAD_HOST, 400)
        request.META["REMOTE_ADDR"] = caller(
            request.META.get("REMOTE_ADDR", ""), request.META.get("HTTP_X_FORWARDED_FOR", "")
        )
        return self.get_response(request)


def caller(peer: str, forwarded_for: str) -> str:
    """Walk back through our own proxies. What stands before the first other address was written by the caller."""
    hops = [hop.strip() for hop in forwarded_for.split(",")]
    while hops and any(ip_address(peer) in network for network in settings.TRUSTED_PROXIES):
        try:
            peer = str(ip_address(hops.pop()))
        except ValueError:
            break
    return peer
