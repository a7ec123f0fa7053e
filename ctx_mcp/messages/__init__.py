"""Each API's message and usage shapes, to entries and back."""
