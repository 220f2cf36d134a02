"""The general English model: its weights, and the pipeline that holds them."""
