from typing import Any

from django.contrib import admin
from django.shortcuts import redirect

from security.admin.base import ManagedAdmin, actor_of
from security.models import Installation


@admin.register(Installation)
class InstallationAdmin(ManagedAdmin):
    """There is one row, so its form stands in for the list."""

    section, position, label = "System", 10, "Settings"

    def changelist_view(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return redirect("admin:security_installation_change", Installation.load().pk)

    def change_view(self, request: Any, object_id: str, form_url: str = "", extra_context: Any = None) -> Any:
        shown = {"title": self.label, "subtitle": None, "show_save_and_continue": False}
        return super().change_view(request, object_id, form_url, shown)

    def get_readonly_fields(self, request: Any, obj: Any = None) -> list[str]:
        return [] if actor_of(request).is_admin else ["own_domains"]

    def has_add_permission(self, request: Any) -> bool:
        return False

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return False
