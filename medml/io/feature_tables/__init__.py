"""Reading of feature tables and their sample sheets as ids, metadata and features."""
