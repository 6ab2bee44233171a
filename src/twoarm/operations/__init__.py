"""What the commands and the Python API both do, each once. A command imports only its own, and so starts quickly."""
