"""Whether a container or an object is changed, and whether it escapes."""
