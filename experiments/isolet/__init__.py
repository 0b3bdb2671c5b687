"""The ISOLET study."""
