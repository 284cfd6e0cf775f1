from typing import Any

from django.contrib import admin
from django.urls import re_path


class Console(admin.AdminSite):
    site_header = site_title = "OpenSpider"
    site_url = None

    def get_urls(self) -> list[Any]:
        from openspider.console.welcome import Welcome

        welcome = re_path(r"^welcome/(?P<uidb64>[0-9]{1,9})/(?P<token>[\w-]+)/$", Welcome.as_view(), name="welcome")
        return [welcome, *super().get_urls()]
