from django.db import migrations

# OpenClaw's commands and files are the host's own, and its jobs and sub-agents run with no sender: all admin-only.
MACHINE = ["apply_patch", "bash", "code_execution", "edit", "exec", "process", "terminal", "write"]
CONTROL = ["automations", "cron", "gateway", "nodes", "openclaw", "plugins", "sessions", "skill_workshop", "subagents"]
ACCOUNTS = ["github_identity_status", "github_publish", "image_generate", "music_generate", "tts", "video_generate"]
DISPLAYS = ["dashboard", "dismiss_task", "mobile_ui", "show_widget", "suggest_task", "talk_voice", "theme"]
OTHER_MACHINES = ["crabbox", "dir_fetch", "dir_list", "file_fetch", "file_write", "node_inference"]
CATALOGUE = ["tool_call", "tool_describe", "tool_search"]  # The tool that `tool_call` names is asked about in its turn.
OTHER_CHATS = ["conversations_send", "conversations_turn", "sessions_send", "sessions_spawn"]

# Names, effect, whether the result is outside text, whether it is private, and the rest.
TOOLS = [
    (
        ["ask_user", "heartbeat_respond", "progress_card", "session_status", "sessions_yield", *CATALOGUE],
        "none",
        False,
        False,
        {},
    ),
    (["web_search", "x_search"], "read", True, False, {}),
    (["web_fetch"], "fetch", True, False, {"destinations": ["url"]}),
    (["message"], "send", False, False, {"destinations": ["target", "targets", "to"], "actions": ["send"]}),
    (["agents_list", "get_goal", "ls", "memory_get", "memory_search", "read"], "read", False, True, {}),
    (
        ["agents_wait", "conversations_list", "sessions_history", "sessions_list", "sessions_search"],
        "read",
        True,
        True,
        {},
    ),
    (
        ["create_goal", "update_goal", "intent", *MACHINE, *CONTROL, *ACCOUNTS, *DISPLAYS, *OTHER_MACHINES],
        "lasting",
        False,
        True,
        {},
    ),
    (
        ["browser", "canvas", "computer", "pdf", "portal", "screen", "view_image", *OTHER_CHATS],
        "lasting",
        True,
        True,
        {},
    ),
    (["onepassword", "secrets"], "lasting", False, True, {"secret": True}),
]
EVERYONE = ["session_status", "web_fetch", "web_search", "x_search", *CATALOGUE]
GRANTS = {"guest": EVERYONE, "business": EVERYONE, "friend": EVERYONE, "partner": [*EVERYONE, "message"]}


def ship(apps, schema_editor):
    OutsideTool = apps.get_model("security", "OutsideTool")
    OutsideTool.objects.bulk_create(
        OutsideTool(name=name, effect=effect, outside=outside, private=private, **rest)
        for names, effect, outside, private, rest in TOOLS
        for name in names
    )
    for role in apps.get_model("security", "Role").objects.filter(name__in=GRANTS):
        role.tools = sorted([*role.tools, *GRANTS[role.name]])
        role.save()


class Migration(migrations.Migration):
    dependencies = [("security", "0003_shipped_rows")]
    operations = [migrations.RunPython(ship)]
