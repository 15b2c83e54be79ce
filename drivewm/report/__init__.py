"""HTML reports, pictures and video."""
