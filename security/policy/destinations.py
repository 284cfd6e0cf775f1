"""Looks up who a call's destinations are."""

from typing import Any

from security.policy.rules import Declaration, Destination


def resolve(tool: Declaration, arguments: dict[str, Any], requester_id: int) -> tuple[Destination, ...]:
    return tuple(Destination(str(arguments[name])) for name in tool.destinations if arguments.get(name))
