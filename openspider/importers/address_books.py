"""A file of contacts, from the command line or the console."""

import re

from openspider.importers import contacts, files, numbers, sheets, vcards
from openspider.importers.report import Report, Step
from security.errors import Refusal

FAULTS_SHOWN = 20


def read(name: str, data: bytes, country: str, report: Report) -> list[Step]:
    """Its owner can mend this file, so one bad row stops all of it."""
    text, faults = files.decoded(name, data), list[str]()
    reader = vcards if re.search(r"^[ \t]{0,20}BEGIN:VCARD", text[:2000], re.IGNORECASE | re.MULTILINE) else sheets
    entries = reader.read(name, text, numbers.region(country), report, faults)
    if len(faults) > FAULTS_SHOWN:
        faults[FAULTS_SHOWN:] = [f"There are {len(faults) - FAULTS_SHOWN:,} more faults."]
    if any(numbers.NO_CODE in fault for fault in faults):
        faults.append("If the numbers without a code are all from one country, give that (--country GB).")
    if faults:
        raise Refusal("\n".join(faults))
    return [contacts.step(entries, report)]
