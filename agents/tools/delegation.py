from pydantic import Field

from agents.models import Agent, Run
from agents.runs import history, lifecycle, prompt
from agents.tools.base import Arguments, Context, Result
from agents.tools.registry import tool
from security.errors import Forbidden
from security.policy.decide import reaches
from security.policy.rules import Effect, listed

MAX_DEPTH = 3


class Delegate(Arguments):
    agent: str
    task: str = Field(min_length=1, max_length=50_000)


def _workers(context: Context) -> dict[str, str]:
    return {
        slug: description
        for slug, description in Agent.directory()
        if slug != context.agent.slug
        and listed(slug, context.agent.delegates)
        and reaches(context.authority.roles, slug)
    }


def _describe(context: Context) -> str:
    lines = [f"{slug}: {description}" for slug, description in _workers(context).items()]
    return "\n".join(
        ["Give a task, with all the context that it needs, to another agent. Calls run side by side.", *lines]
    )


def _guard(context: Context, arguments: Delegate) -> None:
    if context.run.depth >= MAX_DEPTH:
        raise Forbidden(f"Delegation stops at depth {MAX_DEPTH}; do the task yourself.")
    if arguments.agent not in (workers := _workers(context)):
        raise Forbidden(f"For this person you can delegate only to: {', '.join(workers)}.")


@tool(
    effect=Effect.NONE,
    destinations=("agent",),
    description=_describe,
    available=lambda context: bool(context.agent.delegates and _workers(context)),
    guard=_guard,
    parallel=True,
)
def delegate_task(context: Context, arguments: Delegate) -> Result:
    run = context.run
    worker = Run(
        person_id=run.person_id,
        group_id=run.group_id,
        ceiling_id=run.ceiling_id,
        agent=arguments.agent,
        parent_id=run.pk,
        root_id=run.top_id,
        depth=run.depth + 1,
        source="worker",
        text=arguments.task,
        words=history.words(run),  # The task is a model's writing, so it is not among them.
        patience=run.patience,
        messages=[prompt.user_message(arguments.task)],
        exposure=context.exposure.dump(),
    )
    lifecycle.create(worker)
    lifecycle.wake(worker)
    return Result("", worker=worker)
