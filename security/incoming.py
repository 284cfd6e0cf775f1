from dataclasses import dataclass


@dataclass(frozen=True)
class Incoming:
    """A message as its transport attests it. Nothing that the text claims about its sender counts."""

    platform: str
    sender: str
    text: str = ""  # What the sender typed.
    id: str = ""  # The platform's id for the message, to recognise a redelivery.
    name: str = ""
    group: str = ""
    mentioned: bool = False
    chat: str = ""  # Where a reply goes, if that is not simply the group or the sender.
    quoted: str = ""  # Forwards, quotes and attachments: outside text, never the sender's own words.
    aliases: tuple[str, ...] = ()  # Other ids that the platform attests for this sender in the same event.
    verified: bool = True

    @property
    def reply_to(self) -> str:
        return self.chat or self.group or self.sender.strip()
