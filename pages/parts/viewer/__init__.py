"""The frame viewer: its script, and the server of its frames."""
