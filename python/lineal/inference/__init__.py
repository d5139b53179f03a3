"""What a fit means: reports, tests, intervals and diagnostics."""
