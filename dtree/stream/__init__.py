"""Sources that are read a batch at a time: lazy frames, data sets, readers and relations."""
