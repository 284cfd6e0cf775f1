from typing import Any

from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.auth.views import PasswordResetConfirmView
from django.db import transaction

from security import changes
from security.actors import Actor


class Welcome(PasswordResetConfirmView):
    """Where a one-time link leads: choose a password, and be logged in."""

    template_name = "admin/welcome.html"
    post_reset_login = True
    post_reset_login_backend = "django.contrib.auth.backends.ModelBackend"
    success_url = "/admin/"

    def get_user(self, uidb64: str) -> Any:
        return User.objects.filter(pk=uidb64, is_active=True).first()

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        return admin.site.each_context(self.request) | super().get_context_data(**kwargs) | {"title": ""}

    @transaction.atomic
    def form_valid(self, form: Any) -> Any:
        changes.note(Actor.of_user(form.user), "password", form.user)
        return super().form_valid(form)
