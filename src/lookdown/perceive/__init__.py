"""Makes layers of things on the ground from pictures."""
