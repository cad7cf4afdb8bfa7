"""Alembic's entry point. It only prints: recsys/schema/script.py puts the revisions in their transaction."""

from alembic import context

context.configure(dialect_name="postgresql", version_table_schema="recsys", transactional_ddl=False)
context.run_migrations()
