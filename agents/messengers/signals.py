from django.dispatch import Signal

# Sent inside the transaction, once for each mail, whoever wrote it. A receiver returns True if a trigger matched.
# mail: an `agents.messengers.mail.letters.Mail`, whose sender, subject and body are cleaned outside text.
mail_received = Signal()
