from django.contrib import admin

from security.admin.base import ManagedAdmin
from security.models import Budget, Contact, Group, Identity, Installation, PlatformPolicy, Role


class IdentityInline(admin.TabularInline):
    model = Identity
    extra = 1


@admin.register(Contact)
class ContactAdmin(ManagedAdmin):
    list_display = ["name", "role", "listed"]
    list_filter = ["role", "listed"]
    search_fields = ["name", "identities__identifier"]
    inlines = [IdentityInline]


@admin.register(Group)
class GroupAdmin(ManagedAdmin):
    list_display = ["__str__", "platform", "mode", "role"]


admin.site.register([Role, PlatformPolicy, Budget, Installation], ManagedAdmin)
