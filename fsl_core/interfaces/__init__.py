"""The interfaces of backbones, synthesizers and methods.

Shapes throughout: T tasks, N ways, K shots, Q queries, S seen classes, D features.
"""
