"""Public functions on data and model files."""

__all__: list[str] = []
