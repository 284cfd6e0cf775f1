from django.contrib.admin.apps import SimpleAdminConfig


class ConsoleConfig(SimpleAdminConfig):
    """The admin modules are imported with the URLs, so that commands do not pay for them."""

    default_site = "openspider.console.site.Console"
