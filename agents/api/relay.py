from django.urls import path

from agents.browser.relay import Relay

websocket_urlpatterns = [path("relay", Relay.as_asgi())]
