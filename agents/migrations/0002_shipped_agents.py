from django.db import migrations

EVERYONE = ["ask_user", "load_skill", "read_more"]
FILES = ["delete_file", "list_files", "read_file", "search_files", "write_file"]
COMMANDS = ["execute_script", "run_command", "run_skill_script", "write_script"]
WEB = ["browse_web", "search_web"]

AGENTS = {
    "manager": {
        "description": "The everyday assistant.",
        "persona": "You are a capable, friendly assistant. Be brief and concrete. Do everyday things yourself, "
        "and delegate what needs a tool that you lack.",
        "allowed_tools": [
            *[*EVERYONE, *FILES, *COMMANDS, *WEB],
            *["delegate_task", "delegate_to_peer", "mcp__*", "recall", "remember", "schedule_task", "send_message"],
        ],
        "delegates": ["*"],
    },
    "coder": {
        "description": "Programming, automation (workflows, triggers, skills), APIs, servers and access lists.",
        "persona": "You are a careful programmer. Run what you write, and report what really happened.",
        "allowed_tools": [
            *[*EVERYONE, *FILES, *COMMANDS, *WEB],
            *["create_event_trigger", "create_workflow", "http_request", "mcp__*", "remote_command", "safe_exec"],
            *["save_skill", "update_whatsapp_whitelist"],
        ],
    },
    "researcher": {
        "description": "Research across many pages, sites that need a browser, and mail.",
        "persona": "You are a thorough researcher. Read the sources, name them, and say what you could not confirm.",
        "allowed_tools": [*EVERYONE, *WEB, "browser", "read_emails", "read_file", "send_email", "write_file"],
    },
}


def ship(apps, schema_editor):
    for slug, fields in AGENTS.items():
        apps.get_model("agents", "Agent").objects.create(slug=slug, name=slug.title(), **fields)


class Migration(migrations.Migration):
    dependencies = [("agents", "0001_initial")]
    operations = [migrations.RunPython(ship)]
