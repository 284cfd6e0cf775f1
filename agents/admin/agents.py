from django.contrib import admin

from agents.models import Agent
from security.admin.base import ManagedAdmin


@admin.register(Agent)
class AgentAdmin(ManagedAdmin):
    list_display = ["name", "slug", "model", "enabled"]
