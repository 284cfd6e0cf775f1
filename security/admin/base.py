"""Admin pages that write through `security.changes`, and ones that only show."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import ForeignKey, IntegerField
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.text import capfirst

from security import changes
from security.actors import Actor
from security.admin.pages import Section
from security.errors import Refusal, sentence
from security.models import Contact

TONES = {
    **dict.fromkeys(["allow", "approved", "done", "delivered"], "good"),
    **dict.fromkeys(["ask", "asked", "pending", "waiting", "unknown", "limited"], "warn"),
    **dict.fromkeys(["deny", "denied", "refused", "failed"], "bad"),
    **dict.fromkeys(["queued", "running", "started", "delegated", "sending"], "info"),
}


def actor_of(request: Any) -> Actor:
    if not hasattr(request, "actor"):
        request.actor = Actor.of_user(request.user)
    return request.actor


@contextmanager
def reporting(request: Any) -> Iterator[None]:
    """Show a refusal as a message."""
    try:
        yield
    except (Refusal, ValidationError) as error:
        messages.error(request, sentence(error))


def badge(text: object, tone: str = "") -> SafeString:
    """A small label. The tone is good, warn, bad, info or none; with none, a verdict or a status finds its own."""
    return format_html('<span class="badge {}">{}</span>', tone or TONES.get(str(text), ""), text)


class Page(admin.ModelAdmin):
    section: Section = "More"
    position = 50  # Within its section.
    label = ""  # In the navigation, if not the model's plural name.
    about = ""  # What belongs here, shown under the list's heading.
    when_empty = ""  # How to add the first row.

    list_per_page = 25
    show_facets = admin.ShowFacets.NEVER
    show_full_result_count = False

    def get_autocomplete_fields(self, request: Any) -> list[str]:
        """A plain select would list every contact."""
        people = [field.name for field in self.model._meta.fields if field.related_model is Contact]
        return [*self.autocomplete_fields, *people]

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Django takes any lookup on any field from the URL, which could spell out a secret or break the query."""
        name, _, test = lookup.partition("__")
        field = next((field for field in self.opts.fields if field.name == name), None)
        offered = name in self.list_filter or isinstance(field, IntegerField | ForeignKey)
        plain = test in ("", "exact", "id__exact", "gt") and re.fullmatch(r"[\w-]{1,18}", value)
        return bool(offered and plain)

    def changeform_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        response = self._reporting(super().changeform_view, request, *args, **kwargs)
        if (context := getattr(response, "context_data", None) or {}).get("subtitle"):
            context |= {"title": context["subtitle"], "subtitle": None}  # The row's name says more than "Change".
        return response

    def changelist_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        response = self._reporting(super().changelist_view, request, *args, **kwargs)
        if "cl" in (context := getattr(response, "context_data", None) or {}):
            context["title"] = self.label or capfirst(self.opts.verbose_name_plural)
        return response

    def delete_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._reporting(super().delete_view, request, *args, **kwargs)

    def history_view(self, request: Any, object_id: str, extra_context: Any = None) -> HttpResponse:
        return HttpResponseRedirect(f"/admin/audit/?{urlencode({'target': f'{self.opts.model_name}:{object_id}'})}")

    def response_post_save_add(self, request: Any, obj: Any) -> HttpResponseRedirect:
        return self._back_to_setup(request) or super().response_post_save_add(request, obj)

    def response_post_save_change(self, request: Any, obj: Any) -> HttpResponseRedirect:
        return self._back_to_setup(request) or super().response_post_save_change(request, obj)

    def _back_to_setup(self, request: Any) -> HttpResponseRedirect | None:
        return HttpResponseRedirect("/admin/") if "setup" in request.GET else None

    def _reporting(self, view: Any, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        with reporting(request):
            return view(request, *args, **kwargs)
        return HttpResponseRedirect(request.get_full_path() if request.method == "POST" else "/admin/")

    def _keep_no_log(self, *args: Any, **kwargs: Any) -> Any:
        """Django's own log would keep names after their person is erased. The audit log has the change."""

    log_addition = log_change = log_deletions = _keep_no_log


class ManagedAdmin(Page):
    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        changes.save(actor_of(request), obj)

    def save_formset(self, request: Any, form: Any, formset: Any, change: bool) -> None:
        rows = formset.save(commit=False)
        self.delete_queryset(request, formset.deleted_objects)
        for row in rows:
            changes.save(actor_of(request), row)

    def delete_model(self, request: Any, obj: Any) -> None:
        changes.delete(actor_of(request), obj)

    def delete_queryset(self, request: Any, queryset: Any) -> None:
        for row in queryset:
            self.delete_model(request, row)

    def get_deleted_objects(self, objs: Any, request: Any) -> Any:
        """Rows that cannot be deleted on their own pages, such as runs, still go with their owner."""
        shown, counts, _, protected = super().get_deleted_objects(objs, request)
        return shown, counts, set(), protected


class ReadOnlyAdmin(Page):
    def has_add_permission(self, request: Any) -> bool:
        return False

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return False
