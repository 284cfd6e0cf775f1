from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator
from django.db import models

from security.models.base import Managed
from security.models.people import Contact, Role


class Budget(Managed):
    """A cap on model use. Every budget that applies to a call must have room for it."""

    class Scope(models.TextChoices):
        INSTALLATION = "installation", "The whole installation"
        ROLE = "role", "Everyone with a role, together"
        ROLE_MEMBER = "role_member", "Each person with a role"
        PERSON = "person", "One person"
        AGENT = "agent", "One agent"

    class Period(models.TextChoices):
        DAY = "day"
        MONTH = "month"

    scope = models.CharField(max_length=16, choices=Scope)
    role = models.ForeignKey(Role, models.CASCADE, null=True, blank=True)
    person = models.ForeignKey(Contact, models.CASCADE, null=True, blank=True)
    agent = models.SlugField(max_length=64, blank=True)
    period = models.CharField(max_length=8, choices=Period, default=Period.DAY)
    tokens = models.PositiveBigIntegerField(null=True, blank=True)
    dollars = models.DecimalField(
        max_digits=12, decimal_places=4, null=True, blank=True, validators=[MinValueValidator(0)]
    )

    def __str__(self) -> str:
        subject = {
            "installation": "the installation",
            "role": f"the {self.role} role",
            "role_member": f"each {self.role}",
            "person": str(self.person),
            "agent": f"the {self.agent} agent",
        }[self.scope]
        return f"{'daily' if self.period == self.Period.DAY else 'monthly'} budget of {subject}"

    def clean(self) -> None:
        needed = (self.scope or "").removesuffix("_member")
        for field, value in (("role", self.role_id), ("person", self.person_id), ("agent", self.agent)):
            if bool(value) != (field == needed):
                raise ValidationError({field: "Leave this empty for that scope." if value else "That scope needs one."})
        if self.tokens is None and self.dollars is None:
            raise ValidationError("A budget needs a cap in tokens, in dollars, or both.")


class Spend(models.Model):
    """What has been used or is reserved. The key is a period and a subject, as in `2027-01/person:3`."""

    key = models.CharField(max_length=100, primary_key=True)
    tokens = models.BigIntegerField()
    microdollars = models.BigIntegerField()
