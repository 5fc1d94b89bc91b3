"""Pure rules that infer what a study's columns and names mean."""
