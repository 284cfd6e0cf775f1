from agents.messengers import supervisor
from agents.models import Run
from tests.fakes.discord import user
from tests.waiting import until


def test_a_reply_pings_nobody_and_what_was_missed_is_answered(connect, model):
    discord = connect("discord")
    ann = discord.contact(1)
    assert not discord.identified["intents"] & 1 << 15  # Asking for message content would be refused by default.
    discord.write(ann, "a bot", author=user(ann, bot=True))
    discord.write(ann, "a webhook", webhook_id="5")
    discord.write(ann, "> they said\n@everyone see https://example.org")
    discord.replies(ann)
    sent = discord.sent[0].raw
    assert (sent["allowed_mentions"], sent["flags"], sent["enforce_nonce"]) == ({"parse": []}, 4, True)
    assert Run.objects.get().words == ["@everyone see https://example.org"]

    until(lambda: discord.row().link.cursor)
    supervisor.stop()
    discord.write(ann, "missed")
    supervisor.start()
    until(lambda: discord.connections == 2)
    discord.write(ann, "live")
    assert discord.replies(ann, 3)[1:] == ["echo: missed", "echo: live"]
