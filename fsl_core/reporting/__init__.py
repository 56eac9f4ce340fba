"""Tables, figures and comparisons."""
