"""What a design can show, and what it costs, before it is paid for."""
