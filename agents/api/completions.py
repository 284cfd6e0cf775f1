"""OpenAI's Chat Completions, where the model is an agent."""

import time
from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiTypes, extend_schema
from rest_framework import serializers

from agents.runs import intake
from security.api.base import View
from security.api.later import Later
from security.errors import Refusal, Unavailable
from security.models import Scope


class Completion(serializers.Serializer):
    model = serializers.CharField(max_length=64, default="", help_text="An agent.")
    messages = serializers.ListField(child=serializers.DictField(), min_length=1)
    user = serializers.CharField(max_length=200, default="", help_text="Names the conversation.")


class Completions(View):
    scope = Scope.CHAT

    @extend_schema(request=Completion, responses=OpenApiTypes.OBJECT)
    def post(self, request: Any) -> Later:
        """Only the last message is taken. The conversation's history is kept here."""
        given = self.read(Completion)
        last = given["messages"][-1]
        if last.get("role") != "user" or not isinstance(last.get("content"), str):
            raise Refusal("The last message must be the user's text.")
        watch = intake.say(self.actor, last["content"], agent=given["model"], conversation=given["user"])

        async def completion() -> dict[str, Any]:
            report = await watch.outcome()
            if report["status"] in ("failed", "stopped"):
                raise Unavailable(report["reply"])
            usage, message = report["usage"], {"role": "assistant", "content": report["reply"]}
            return {
                "id": f"run-{report['run']}",
                "object": "chat.completion",
                "created": int(time.time()),
                "model": report["agent"],
                "choices": [{"index": 0, "message": message, "finish_reason": "stop"}],
                "usage": {
                    "prompt_tokens": usage["promptTokens"],
                    "completion_tokens": usage["completionTokens"],
                    "total_tokens": usage["totalTokens"],
                },
            }

        return Later(completion)


urlpatterns = [path("v1/chat/completions", Completions.as_view())]
