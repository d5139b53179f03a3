"""Fitting by formula. A table or file gives batches of columns, which feed an estimator."""
