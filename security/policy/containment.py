"""What a model that has read outside text may still do without asking."""

from collections.abc import Sequence

from security.policy.exposure import Exposure
from security.policy.rules import Call, Decision, Effect, Verdict


def judge(call: Call, exposure: Exposure, words: Sequence[str], *, strict: bool) -> Decision:
    effect = call.tool.effect
    if effect in (Effect.NONE, Effect.READ) or (effect is Effect.WRITE and not strict):
        return Decision(Verdict.ALLOW, "contained")
    reason = f"This run read {', '.join(exposure.sources)}, and wants to use {call.tool.name}."
    return Decision(Verdict.ASK, "exposed", reason)
