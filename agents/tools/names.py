"""The names of teammates' built-in tools, for checking a config without loading the tools themselves."""

DEFAULT = (
    *("bash", "read_file", "write_file", "edit_file", "attach_file", "push_branch"),
    *("post_task", "list_tasks", "show_task", "claim_task", "schedule_task", "save_note"),
    *("send_message", "read_inbox", "broadcast", "list_teammates", "plan_approval"),
    *("search_code", "read_code", "checkout", "open_pull_request", "list_pull_requests", "read_pull_request"),
    *("review_pull_request", "fetch_url", "call_api", "search", "read_chat", "load_skill", "save_skill", "post_update"),
    *("request_host", "notify_people", "list_schedules", "remind"),
)
PROTOCOL = ("idle", "give_back", "shutdown_response", "ask_person")
"""Every teammate has these, whatever its list says."""
TEAMMATE_TOOLS = DEFAULT + PROTOCOL
