"""The public estimators: defaults, parameter checks and docs over one shared base."""
