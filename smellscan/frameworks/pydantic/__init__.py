"""pydantic, its settings, and the SDKs whose replies are its models."""
