from cron.models.firings import Firing, StepRun
from cron.models.jobs import Job
from cron.models.workflows import Trigger, Workflow

__all__ = ["Firing", "Job", "StepRun", "Trigger", "Workflow"]
