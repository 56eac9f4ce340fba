"""Many runs from one description, which share their identical stages."""
