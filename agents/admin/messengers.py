"""The pages on which an admin adds a messenger, pairs it and picks its groups."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils.html import format_html

from agents.messengers import accounts
from agents.models.messengers import Link, Messenger
from security.admin.base import ManagedAdmin, actor_of, badge, reporting
from security.admin.pages import may, page, show
from security.models import Group

TONES = {"connected": "good", "connecting": "info", "pairing": "warn", "failing": "bad", "stopped": "bad"}
# The fields that get one connected, and the rest.
FIELDS = {
    "whatsapp": (["nickname", "mention_only"], ["group_mode"]),
    "telegram": (["token"], ["nickname", "group_mode", "webhook", "url"]),
    "discord": (["token", "read_all"], ["nickname", "group_mode", "url"]),
    "email": (["address", "token", "url", "smtp_url", "authserv_id"], ["username", "nickname", "mention_only"]),
}
ADVICE = {
    "whatsapp": "Save, then scan the QR code with the phone. This is an unofficial client, and WhatsApp may ban the "
    "number, so a spare one is best.",
    "telegram": "In Telegram, send /newbot to @BotFather, and paste the token that it gives you.",
    "discord": "In Discord's developer portal, create an application, open Bot, and paste the token from Reset Token.",
    "email": "Use a mailbox of the agent's own, since it answers the contacts who write there.",
}


class MessengerForm(forms.ModelForm):
    token = forms.CharField(
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password", "class": "vTextField"}),
        help_text="It is stored encrypted and never shown again. Empty keeps the stored one.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if "smtp_url" in self.fields:
            self.fields["token"].label = "Password"
            self.fields["url"].label, self.fields["url"].help_text = "Incoming server", "Such as imap.gmail.com"

    def full_clean(self) -> None:
        super().full_clean()
        if self.is_valid():
            try:
                accounts.check(self.instance, self.cleaned_data["token"])
            except ValidationError as error:
                self.add_error(None, error)


@admin.register(Messenger)
class MessengerAdmin(ManagedAdmin):
    section, position = "Connections", 10
    about = "Where people reach your agents. A messenger starts as soon as it is saved."
    when_empty = "Add WhatsApp, Telegram, Discord or a mailbox."
    form, actions = MessengerForm, None
    list_display, list_display_links, list_select_related = ["name", "condition"], None, ["link"]

    @admin.display(description="messenger")
    def name(self, row: Messenger) -> str:
        return format_html('<a href="{}">{}</a>', reverse("admin:messenger", args=[row.pk]), row)

    @admin.display(description="state")
    def condition(self, row: Messenger) -> str:
        return format_html("{} {}", badge(row.state, TONES.get(row.state, "")), row.detail)

    def add_view(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        if request.GET.get("platform") in FIELDS or not self.has_add_permission(request):
            return super().add_view(request, *args, **kwargs)
        added = dict(Messenger.objects.values_list("platform", "pk"))
        choices = [(name, label, added.get(name)) for name, label in Messenger.Platform.choices]
        return show(request, "messengers/choose.html", "Add a messenger", choices=choices)

    def get_fieldsets(self, request: Any, obj: Any = None) -> Any:
        platform = obj.platform if obj else request.GET.get("platform", "telegram")
        first, rest = FIELDS[platform]
        if obj and not self.has_change_permission(request, obj):
            first = [name for name in first if name != "token"]
        heading = {"fields": ["platform", "enabled", *first], "description": "" if obj else ADVICE[platform]}
        return [(Messenger.Platform(platform).label, heading), ("Advanced", {"fields": rest, "classes": ["collapse"]})]

    def formfield_for_choice_field(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        hidden = {"widget": forms.HiddenInput} if db_field.name == "platform" else {}
        return super().formfield_for_choice_field(db_field, request, **kwargs | hidden)

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        accounts.save(actor_of(request), obj, form.cleaned_data["token"])

    def delete_model(self, request: Any, obj: Any) -> None:
        accounts.delete(actor_of(request), obj)

    def response_add(self, request: Any, obj: Any, *args: Any) -> Any:
        return redirect("admin:messenger", obj.pk)

    response_change = response_add


@page("agents/messenger/<int:pk>/state/", "messenger", allowed=may("view", Messenger))
def state(request: Any, pk: int) -> Any:
    row, actor = get_object_or_404(Messenger.objects.select_related("link"), pk=pk), actor_of(request)
    if request.method == "POST":
        with reporting(request):
            if "reconnect" in request.POST:
                accounts.reconnect(actor, row)
            else:
                accounts.pick_groups(actor, row, request.POST.getlist("groups"))
                messages.success(request, "The groups are saved.")
        return redirect("admin:messenger", pk)
    listed = set(Group.objects.filter(platform=row.platform, listed=True).values_list("identifier", flat=True))
    groups = sorted((name, identifier, identifier in listed) for identifier, name in row.link.groups.items())
    context = {"row": row, "badge": badge(row.state, TONES.get(row.state, "")), "groups": groups}
    # Whoever scans the code chooses the account, and so becomes the owner on it.
    if row.state == Link.State.PAIRING and actor.is_admin:
        import segno

        context["code"] = segno.make_qr(row.link.pairing_code).svg_data_uri(scale=5, light="#fff")
    return show(request, "messengers/state.html", str(row), **context, is_admin=actor.is_admin)
