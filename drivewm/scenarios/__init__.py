"""Making scenarios, and writing them for other tools."""
