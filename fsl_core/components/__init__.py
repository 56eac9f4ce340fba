"""Components and their options, the hooks that register them, and the registry."""
