"""The HTTP server and its playground. Needs the extra `serve`."""
