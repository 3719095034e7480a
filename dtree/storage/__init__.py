"""A model's versioned state, and the file that holds it. docs/model-file.md is the reference."""
