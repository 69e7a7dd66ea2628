"""What users read: summaries, plots, warnings and their advice."""
