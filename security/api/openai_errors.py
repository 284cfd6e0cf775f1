"""Our errors in OpenAI's shape, for `/v1`."""

import orjson
from django.http import HttpResponse

from security.api.json import dumps

KINDS = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 429: "rate_limit_error"}


def reshape(response: HttpResponse) -> HttpResponse:
    if (status := response.status_code) >= 400:
        kind = KINDS.get(status, "server_error" if status >= 500 else "invalid_request_error")
        message = orjson.loads(response.content)["error"]
        response.content = dumps({"error": {"message": message, "type": kind, "param": None, "code": None}})
        if not response.has_header("Retry-After"):
            # The official clients try again after a 409 or a 5xx, but the run may already have had effects.
            response["X-Should-Retry"] = "false"
    return response
