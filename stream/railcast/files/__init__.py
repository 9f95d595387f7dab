"""Reading the files that inspection cars and depots export, and writing results."""
