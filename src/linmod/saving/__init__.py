"""Models as JSON files without rows. docs/saved-models.md describes the format."""
