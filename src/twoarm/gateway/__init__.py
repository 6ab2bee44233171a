"""The gateway: it stands between an agent and its model, holds the real key, and meters what it forwards."""
