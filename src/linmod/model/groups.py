"""Many models at once."""

__all__: list[str] = []
