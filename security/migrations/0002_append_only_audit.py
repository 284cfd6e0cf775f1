"""Audit entries can be added, and pruned behind a checkpoint. The database refuses all else."""

from django.db import migrations

KEPT = "OLD.id > COALESCE((SELECT MAX(id) FROM security_auditcheckpoint), 0)"
REFUSE = "BEGIN SELECT RAISE(ABORT, 'audit entries are append-only'); END"
TRIGGERS = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON security_auditentry {REFUSE}",
        f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON security_auditentry WHEN {KEPT} {REFUSE}",
        # INSERT OR REPLACE would otherwise overwrite a row without firing either of those.
        "CREATE TRIGGER audit_no_replace BEFORE INSERT ON security_auditentry "
        f"WHEN EXISTS (SELECT 1 FROM security_auditentry WHERE id = NEW.id) {REFUSE}",
    ],
    "postgresql": [
        f"""CREATE FUNCTION audit_append_only() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            IF TG_OP = 'DELETE' THEN IF NOT ({KEPT}) THEN RETURN OLD; END IF; END IF;
            RAISE integrity_constraint_violation USING MESSAGE = 'audit entries are append-only';
        END $$""",
        "CREATE TRIGGER audit_no_change BEFORE UPDATE OR DELETE ON security_auditentry "
        "FOR EACH ROW EXECUTE FUNCTION audit_append_only()",
        "CREATE TRIGGER audit_no_truncate BEFORE TRUNCATE ON security_auditentry EXECUTE FUNCTION audit_append_only()",
    ],
}


def create_triggers(apps, schema_editor):
    for statement in TRIGGERS[schema_editor.connection.vendor]:
        schema_editor.execute(statement)


class Migration(migrations.Migration):
    dependencies = [("security", "0001_initial")]
    operations = [migrations.RunPython(create_triggers)]
