"""usage.jsonl, as the owner's past model calls. They show in reports, and count against no budget."""

import re
from collections import Counter
from functools import partial
from pathlib import Path

import orjson

from agents.models import ModelCall
from agents.providers import prices
from agents.providers.base import Endpoint
from openspider.importers import files
from openspider.importers.files import MAX_HISTORY, word
from openspider.importers.report import Report, Step
from security.actors import Actor
from security.errors import Refusal

FILE = "usage.jsonl"
MAKERS = {"openai": r"gpt-(?!oss)|o[0-9]", "anthropic": "claude", "google": "gemini"}
SAME = ("at", "model", "agent", "input_tokens", "output_tokens")


def read(workspace: Path, report: Report) -> Step:
    lines = [pair for pair in enumerate(files.text(workspace / FILE).split("\n"), 1) if pair[1].strip()]
    if len(lines) > MAX_HISTORY:
        report.skip(FILE, f"Only the newest {MAX_HISTORY:,} calls are taken.")
    calls = []
    for number, line in report.each("Reading usage", lines[-MAX_HISTORY:]):
        with report.skipping(f"{FILE}, line {number}"):  # A crash leaves half a line in a log like this.
            calls.append(_call(line))
    return partial(_store, calls, report)


def _call(line: str) -> ModelCall:
    try:
        given = orjson.loads(line)
        sent, written = (int(given["usage"][name]) for name in ("promptTokens", "completionTokens"))
        if not (0 <= sent < 2**31 and 0 <= written < 2**31):
            raise ValueError
    except (ValueError, KeyError, TypeError):
        raise Refusal("This is not a JSON object with usage.promptTokens and usage.completionTokens.") from None
    model, agent = word(given.get("model"))[:200], word(given.get("agentId"))[:64]
    maker = next((name for name, start in MAKERS.items() if re.match(start, model)), None)
    cost = prices.microdollars(Endpoint(maker, model, "", ""), sent, written) if maker else None
    at = files.instant(given.get("timestamp"))
    return ModelCall(at=at, model=model, agent=agent, input_tokens=sent, output_tokens=written, microdollars=cost)


def _store(calls: list[ModelCall], report: Report, actor: Actor) -> None:
    if not calls:
        return
    span = min(call.at for call in calls), max(call.at for call in calls)
    taken, new = Counter(ModelCall.objects.filter(run=None, at__range=span).values_list(*SAME)), []
    for call in calls:
        taken[same := tuple(getattr(call, name) for name in SAME)] -= 1
        if taken[same] < 0:
            call.person_id = actor.person.pk
            new.append(call)
    for batch in report.batches("Storing usage", new):
        ModelCall.objects.bulk_create(batch)
    report.added["model calls"] += len(new)
    report.unchanged["model calls"] += len(calls) - len(new)
