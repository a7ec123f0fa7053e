"""Pure request planning."""
