"""The saved model, and the weights that go into it."""
