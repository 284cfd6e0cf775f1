"""What agents remember. Reading anyone else's notes is audited."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.utils.html import format_html
from django.utils.text import Truncator

from agents.models import Note
from security import changes
from security.admin.base import ReadOnlyAdmin, actor_of, badge
from security.admin.widgets import STYLE
from security.audit.log import record


@admin.register(Note)
class NoteAdmin(ReadOnlyAdmin):
    section, position, label = "Agents", 60, "Memory"
    about = "What agents were asked to remember. Choose a name to read that memory; the audit log records that you did."
    when_empty = "Tell an agent to remember something, and the note appears here."
    list_display = ["excerpt", "whose", "marked", "created_at"]
    list_select_related = ["person", "group"]
    ordering = ["-pk"]
    search_fields = ["person__name", "group__name"]
    search_help_text = "The name of a person or a group. The notes themselves are encrypted."
    fields = ["words", "keeper", "writer", "marked", "created_at"]

    class Media:
        css = STYLE

    def get_changelist_instance(self, request: Any) -> Any:
        listing, actor = super().get_changelist_instance(request), actor_of(request)
        chosen = "person" in request.GET or "group" in request.GET
        for note in listing.result_list:
            note.shown = chosen or note.person_id == actor.person.pk
        others = [note for note in listing.result_list if chosen and note.person_id != actor.person.pk]
        for space in {(note.person_id, note.group_id) for note in others}:
            target = f"contact:{space[0]}" if space[0] else f"group:{space[1]}"
            record("note.read", person_id=actor.person.pk, target=target)
        return listing

    def render_change_form(self, request: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        if (note := context["original"]).person_id != actor_of(request).person.pk:
            changes.note(actor_of(request), "read", note)
        return super().render_change_form(request, context, *args, **kwargs)

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return actor_of(request).is_admin

    def delete_model(self, request: Any, obj: Any) -> None:
        self.delete_queryset(request, [obj])

    @transaction.atomic
    def delete_queryset(self, request: Any, queryset: Any) -> None:
        for note in queryset:
            changes.note(actor_of(request), "delete", note)
            note.delete()

    @admin.display(description="note")
    def excerpt(self, row: Any) -> str:
        return Truncator(row.text).chars(140) if row.shown else f"Note {row.pk}"

    def whose(self, row: Note) -> str:
        space = f"group={row.group_id}" if row.group_id else f"person={row.person_id}"
        return format_html('<a href="?{}">{}</a>', space, self.keeper(row))

    @admin.display(description="kept for")
    def keeper(self, row: Note) -> str:
        return str(row.group or row.person)

    @admin.display(description="asked by")
    def writer(self, row: Note) -> str:
        return row.author.name

    @admin.display(description="note")
    def words(self, row: Note) -> str:
        return format_html('<div class="prose">{}</div>', row.text)

    @admin.display(description="mark")
    def marked(self, row: Note) -> str:
        return badge("outside text", "warn") if row.exposure else ""
