"""Point clouds as people have them: their files, and what the files leave unsaid."""
