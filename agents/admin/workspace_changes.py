from typing import Any

from django.contrib import admin, messages
from django.template.defaultfilters import pluralize
from django.utils.html import format_html_join

from agents import undoing
from security import loop
from security.admin.base import ReadOnlyAdmin, actor_of, reporting
from security.errors import Refusal
from security.models.workspaces import WorkspaceChange

MOST_SHOWN = 300


@admin.register(WorkspaceChange)
class WorkspaceChangeAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "at", "space", "tool", "files", "undone_at"]
    fields = ["space", "at", "commit", "undone_at", "difference"]
    actions = ["undo", "force_undo"]
    change_form_template = "admin/workspace_change.html"

    def has_undo_permission(self, request: Any) -> bool:
        return actor_of(request).is_admin

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return self.has_undo_permission(request)

    def get_object(self, request: Any, object_id: str, from_field: str | None = None) -> Any:
        if change := super().get_object(request, object_id, from_field):
            change.viewer = actor_of(request)
        return change

    @admin.display(description="All that the run changed")
    def difference(self, change: Any) -> str:
        try:
            rows = undoing.changes(change.viewer, change.run_id)
        except Refusal as refusal:
            return str(refusal)
        cells = [(row["path"], row["change"], row["patch"]) for row in rows[:MOST_SHOWN]]
        cells += [(f"{len(rows) - MOST_SHOWN} more files", "changed", "")] if len(rows) > MOST_SHOWN else []
        return format_html_join("", "<div><strong>{}</strong> {}</div><pre>{}</pre>", cells)

    @admin.action(description="Undo these runs", permissions=["undo"])
    def undo(self, request: Any, queryset: Any, force: bool = False) -> None:
        for run_id in sorted(set(queryset.values_list("run_id", flat=True)), reverse=True):
            with reporting(request):
                count = len(loop.wait(undoing.undo(actor_of(request), run_id, force=force)))
                messages.success(request, f"Undid run {run_id}: {count} file{pluralize(count)} put back.")

    @admin.action(description="Undo these runs, discarding later changes to their files", permissions=["undo"])
    def force_undo(self, request: Any, queryset: Any) -> None:
        self.undo(request, queryset, force=True)
