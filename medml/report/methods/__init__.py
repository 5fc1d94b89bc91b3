"""The sentences of the report's methods paragraph, a module per stage."""
