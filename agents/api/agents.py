from agents.models import Agent
from security.api.base import ManagedRows, Row, routes


class AgentRow(Row):
    class Meta:
        model = Agent
        exclude = ["id"]


class Agents(ManagedRows):
    queryset = Agent.objects.all()
    serializer_class = AgentRow
    lookup_field = "slug"
    lookup_value_regex = "[-a-zA-Z0-9_]{1,64}"
    pagination_class = None


urlpatterns = routes(agents=Agents)
