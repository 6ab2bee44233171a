"""One job: its workspace, sandbox, sessions and gates."""
