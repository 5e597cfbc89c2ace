"""Real servers on loopback, and data to send them."""
