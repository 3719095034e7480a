"""The one growth loop, and the rules by which the learners differ."""
