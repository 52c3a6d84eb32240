"""What other parts may listen for."""

from django.dispatch import Signal

# Sent after commit, with `code_list_id` and `code_ids`, whenever people's answers change, undo included.
decided = Signal()
# Sent after commit, with `code_list_id`, whenever an answer that may reach the ETL comes or goes, whoever gave it.
settled = Signal()
