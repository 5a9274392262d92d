"""What is kept, and where: on disk between runs, in memory while in use, and in temporary files in between."""
