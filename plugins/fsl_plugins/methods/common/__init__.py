"""What several methods share: base classes, solvers and statistics."""
