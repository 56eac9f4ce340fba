"""Recipes: YAML, `extends`, overrides and validation."""
