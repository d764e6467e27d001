"""The names of teammates' built-in tools, for checking a config without loading the tools themselves."""

DEFAULT = (
    *("bash", "read_file", "write_file", "edit_file", "attach_file", "push_branch"),
    *("post_task", "list_tasks", "show_task", "claim_task", "schedule_task", "save_note"),
    *("send_message", "read_inbox", "broadcast", "list_teammates", "plan_approval"),
)
PROTOCOL = ("idle", "give_back", "shutdown_response", "ask_person")
"""Every teammate has these, whatever its list says."""
TEAMMATE_TOOLS = DEFAULT + PROTOCOL
