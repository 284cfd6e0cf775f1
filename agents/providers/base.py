"""What the loop and a provider exchange. Messages have the shape of OpenAI's Chat Completions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from security.errors import Refusal

# {"role": "user", "content": text, or a list of text and image_url parts}
# {"role": "assistant", "content": text or None, "tool_calls"?: [{"id", "type", "function": {"name", "arguments"}}]}
# {"role": "tool", "tool_call_id": id, "content": text}
# An assistant message may also hold "native": what the model that wrote it needs back, such as thought signatures.
Message = dict[str, Any]
OnText = Callable[[str], None]


@dataclass(frozen=True)
class Endpoint:
    provider: str
    name: str
    url: str = ""
    key: str = field(default="", repr=False)
    prices: tuple[Decimal, Decimal] | None = None  # An admin's own: dollars per million tokens in, and out.

    def __str__(self) -> str:
        return f"{self.provider}:{self.name}"


@dataclass(frozen=True)
class Prompt:
    system: str
    messages: list[Message]
    tools: list[dict[str, Any]]  # Each {"name", "description", "parameters"}.
    max_tokens: int


@dataclass(frozen=True)
class Reply:
    message: Message
    endpoint: Endpoint  # The one that answered.
    input_tokens: int
    output_tokens: int
    microdollars: int | None  # None if the price is unknown.
    truncated: bool = False


class ModelError(Refusal):
    """The sentence is for whoever asked. `detail`, for admins, may hold the provider's own words."""

    status = 502

    def __init__(self, message: str, detail: str = "") -> None:
        super().__init__(message)
        self.detail = detail
