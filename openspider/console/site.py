from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpResponseBase, HttpResponseRedirect
from django.urls import path, re_path, reverse
from django.utils.http import url_has_allowed_host_and_scheme

from security.errors import Forbidden, Refusal, sentence


class Console(admin.AdminSite):
    """Django makes this before the models are loaded, hence the imports inside its methods."""

    site_header = site_title = "OpenSpider"
    site_url = None

    def get_urls(self) -> list[Any]:
        from openspider.console.welcome import Welcome
        from security.admin.pages import PAGES
        from security.discovery import import_all

        import_all("openspider.console.pages")
        welcome = re_path(r"^welcome/(?P<uidb64>[0-9]{1,9})/(?P<token>[\w-]+)/$", Welcome.as_view(), name="welcome")
        pages = [path(page.route, self.admin_view(_guarded(page)), name=page.name) for page in PAGES]
        return [welcome, *pages, *super().get_urls()]

    def has_permission(self, request: Any) -> bool:
        from security.admin.base import actor_of

        try:
            return super().has_permission(request) and bool(actor_of(request))
        except Forbidden:
            return False

    def each_context(self, request: Any) -> dict[str, Any]:
        from openspider.console.navigation import navigation

        admitted = self.has_permission(request)
        context = {"site_title": self.site_title, "site_header": self.site_header, "has_permission": admitted}
        return context | {"is_popup": False} | (navigation(self, request) if admitted else {})

    def app_index(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        return HttpResponseRedirect(reverse("admin:index"))


def back(request: Any) -> HttpResponseRedirect:
    """To the page that a form was posted from."""
    origin = request.headers.get("Referer", "")
    return HttpResponseRedirect(
        origin if url_has_allowed_host_and_scheme(origin, request.get_host()) else reverse("admin:index")
    )


def _guarded(page: Any) -> Any:
    from security.admin.base import actor_of

    def view(request: Any, **kwargs: Any) -> HttpResponseBase:
        if not page.allowed(actor_of(request)):
            raise PermissionDenied
        try:
            return page.view(request, **kwargs)
        except (Refusal, ValidationError) as error:
            messages.error(request, sentence(error))
            return back(request) if request.method == "POST" else HttpResponseRedirect(reverse("admin:index"))

    return view
