"""What an admin opens to agents on this machine and on others."""

from typing import Any

from django import forms
from django.contrib import admin

from security.admin.base import ManagedAdmin
from security.models.remote_hosts import RemoteHost
from security.models.safe_exec import Dispatcher, SafeExecGrant
from security.models.workspaces import LentFolder


@admin.register(LentFolder)
class LentFolderAdmin(ManagedAdmin):
    list_display = ["__str__", "person", "path", "writable"]
    list_select_related = ["person"]
    autocomplete_fields = ["person"]


@admin.register(Dispatcher)
class DispatcherAdmin(ManagedAdmin):
    list_display = ["path", "audit_log"]


@admin.register(SafeExecGrant)
class SafeExecGrantAdmin(ManagedAdmin):
    list_display = ["agent", "rules", "dispatcher"]
    list_select_related = ["dispatcher"]

    def rules(self, grant: SafeExecGrant) -> str:
        return ", ".join(grant.allow)


class WriteOnly(forms.Textarea):
    def format_value(self, value: Any) -> None:
        return None


class RemoteHostForm(forms.ModelForm):
    private_key = forms.CharField(
        required=False,
        widget=WriteOnly(attrs={"rows": 3, "spellcheck": "false"}),
        help_text="With no passphrase; it is never shown. Leave it empty to keep the stored one, or to have one made.",
    )

    def clean_private_key(self) -> str:
        return self.cleaned_data["private_key"] or self.instance.private_key


@admin.register(RemoteHost)
class RemoteHostAdmin(ManagedAdmin):
    form = RemoteHostForm
    list_display = ["name", "address", "port", "username"]
    fields = ["name", "address", "port", "username", "host_key", "private_key", "public_key", "agents"]
    readonly_fields = ["public_key"]

    def get_fields(self, request: Any, obj: Any = None) -> Any:
        """A field that cannot be edited would be shown as text."""
        return [name for name in self.fields if name != "private_key" or self.has_change_permission(request, obj)]
