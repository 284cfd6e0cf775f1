from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers

from agents.api.runs import Report
from agents.runs import intake
from security.api.base import View
from security.api.later import Later
from security.models import Scope


class Chat(serializers.Serializer):
    text = serializers.CharField(trim_whitespace=False)
    agent = serializers.CharField(required=False, allow_blank=True, max_length=64)
    conversation = serializers.CharField(
        required=False, allow_blank=True, max_length=200, help_text="Any name. Omitted means the main one."
    )

    def validate_text(self, text: str) -> str:
        if text.isspace():
            raise serializers.ValidationError("This field may not be blank.")
        return text


class Chatting(View):
    scope = Scope.CHAT

    @extend_schema(request=Chat, responses=Report)
    def post(self, request: Any) -> Later:
        """Say something to an agent. The reply is the run, once it ends or waits for an approval."""
        return Later(intake.say(self.actor, **self.read(Chat)).outcome)


urlpatterns = [path("api/chat", Chatting.as_view())]
