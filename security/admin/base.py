"""Admin pages that write through `security.changes`, and ones that only show."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.http import HttpResponse, HttpResponseRedirect

from security import changes
from security.actors import Actor
from security.errors import Refusal, sentence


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


class Page(admin.ModelAdmin):
    show_full_result_count = False

    def changeform_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._reporting(super().changeform_view, request, *args, **kwargs)

    def changelist_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._reporting(super().changelist_view, request, *args, **kwargs)

    def delete_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        return self._reporting(super().delete_view, request, *args, **kwargs)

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
