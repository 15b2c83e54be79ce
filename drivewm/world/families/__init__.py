"""Other kinds of world model, to compare with the token model."""
