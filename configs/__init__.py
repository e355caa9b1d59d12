"""Settings, recipes, and the error that any layer raises for a user's mistake."""
