from django.contrib import admin


class Console(admin.AdminSite):
    site_header = site_title = "OpenSpider"
    site_url = None
