"""The inner steps of the search for a better small tree."""
