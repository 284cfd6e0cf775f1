from django.db import migrations

GUEST = ["ask_user", "browse_web", "delegate_task", "load_skill", "read_more", "search_web"]
FRIEND = [
    *GUEST,
    *["delete_file", "list_files", "read_file", "search_files", "write_file"],
    *["recall", "remember", "schedule_task"],
]
PARTNER = [
    *FRIEND,
    *["execute_script", "run_command", "run_skill_script", "write_script"],
    *["browser", "http_request", "send_email", "send_message"],
    *["create_event_trigger", "create_workflow", "delegate_to_peer"],
]
PUBLIC_AGENTS = ["manager", "researcher"]

ROLES = [
    ("guest", "limited", 20, GUEST, PUBLIC_AGENTS, "Chat and the public web"),  # First: the default role has id 1.
    ("admin", "sovereign", 100, ["*"], ["*"], "The owner: everything"),
    ("partner", "trusted", 80, PARTNER, ["*"], "Everything but the owner's own things and the machine"),
    ("friend", "limited", 50, FRIEND, [*PUBLIC_AGENTS, "coder"], "Own files, memory and reminders"),
    ("business", "limited", 30, GUEST, ["manager"], "A guest's tools, and only the agents assigned here"),
    ("banned", "blocked", 0, [], [], "Nothing; dropped everywhere"),
]


def ship(apps, schema_editor):
    Role, Budget = apps.get_model("security", "Role"), apps.get_model("security", "Budget")
    roles = {
        name: Role.objects.create(
            name=name, trust=trust, rank=rank, tools=sorted(tools), agents=agents, description=use
        )
        for name, trust, rank, tools, agents, use in ROLES
    }
    apps.get_model("security", "Installation").objects.create()
    apps.get_model("security", "Contact").objects.create(name="Owner", role=roles["admin"], is_owner=True)
    Budget.objects.create(scope="installation", tokens=5_000_000, dollars=10)
    Budget.objects.create(scope="role", role=roles["guest"], tokens=1_000_000, dollars=2)
    Budget.objects.create(scope="role_member", role=roles["guest"], tokens=200_000)


class Migration(migrations.Migration):
    dependencies = [("security", "0002_append_only_audit")]
    operations = [migrations.RunPython(ship)]
